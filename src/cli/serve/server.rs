//! The thread that talks to clients. No socket ever blocks it, and each client's memory and time
//! are capped, so one client cannot hold up another.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::desk::Desk;
use super::http::{self, Method, Response, Wish};

const MAX_CLIENTS: usize = 128;
/// Few enough that a newcomer is heard before a crowd behind it can push it out.
const ADMITTED_AT_ONCE: usize = 16;
const LONGEST_VISIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT_FOR_PAGE: Duration = Duration::from_secs(8);
/// How long to wait for descriptors or memory to come free.
const BACK_OFF: Duration = Duration::from_millis(50);

/// The thread lasts as long as the process.
pub fn start(listener: TcpListener, desk: Arc<Desk>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let server = Server {
        listener,
        desk,
        clients: Vec::new(),
    };
    std::thread::Builder::new()
        .name("evstat-http".into())
        .spawn(|| server.run())
        .map(drop)
}

struct Server {
    listener: TcpListener,
    desk: Arc<Desk>,
    clients: Vec<Client>,
}

struct Client {
    socket: TcpStream,
    stage: Stage,
    connected: Instant,
    last_active: Instant,
}

enum Stage {
    Asking(Vec<u8>),
    AwaitingPage {
        method: Method,
        since: Instant,
    },
    Receiving {
        response: Response,
        sent: usize,
    },
    /// To close with input unread would reset the connection, and could cut the response short.
    Leaving,
}

impl Server {
    fn run(mut self) {
        loop {
            let mut ready = self.wait().into_iter();
            self.desk.page_ready.silence();
            let now = Instant::now();
            self.clients.retain_mut(|client| {
                if ready.next() == Some(true) {
                    client.last_active = now;
                } else if client.interest().is_some() {
                    return now < client.deadline();
                }
                client
                    .advance(&self.desk)
                    .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
                    && now < client.deadline()
            });
            self.admit();
        }
    }

    /// For each client, whether its socket is ready.
    fn wait(&self) -> Vec<bool> {
        let sockets = self.clients.iter().map(|client| {
            PollFd::new(
                &client.socket,
                client.interest().unwrap_or(PollFlags::empty()),
            )
        });
        let own = [
            PollFd::new(&self.listener, PollFlags::IN),
            PollFd::new(&self.desk.page_ready, PollFlags::IN),
        ];
        let mut polled = Vec::from_iter(sockets.chain(own));
        let deadline = self.clients.iter().map(Client::deadline).min();
        let timeout = deadline.and_then(|at| Timespec::try_from(at - Instant::now()).ok());
        if poll(&mut polled, timeout.as_ref()).is_err() {
            std::thread::sleep(BACK_OFF);
        }
        polled[..self.clients.len()]
            .iter()
            .map(|socket| !socket.revents().is_empty())
            .collect()
    }

    fn admit(&mut self) {
        for _ in 0..ADMITTED_AT_ONCE {
            match self
                .listener
                .accept()
                .and_then(|(socket, _)| Client::new(socket))
            {
                Ok(client) => self.clients.push(client),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // The kernel looks for a free descriptor before it looks for a connection.
                Err(_) if !self.has_newcomer() => return,
                Err(_) => {
                    if !self.evict() {
                        std::thread::sleep(BACK_OFF);
                    }
                    return;
                }
            }
            if self.clients.len() > MAX_CLIENTS {
                self.evict();
            }
        }
    }

    fn has_newcomer(&self) -> bool {
        poll(
            &mut [PollFd::new(&self.listener, PollFlags::IN)],
            Some(&Timespec::default()),
        ) == Ok(1)
    }

    /// Drops the client that has been silent for longest, sparing those that are waiting for us.
    fn evict(&mut self) -> bool {
        let claim = |client: &Client| (client.interest().is_none(), client.last_active);
        let weakest = (0..self.clients.len()).min_by_key(|&index| claim(&self.clients[index]));
        weakest.map(|index| self.clients.remove(index)).is_some()
    }
}

impl Client {
    fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let now = Instant::now();
        Ok(Self {
            socket,
            stage: Stage::Asking(Vec::new()),
            connected: now,
            last_active: now,
        })
    }

    /// `None` while it is our turn.
    fn interest(&self) -> Option<PollFlags> {
        match self.stage {
            Stage::Asking(_) | Stage::Leaving => Some(PollFlags::IN),
            Stage::Receiving { .. } => Some(PollFlags::OUT),
            Stage::AwaitingPage { .. } => None,
        }
    }

    fn deadline(&self) -> Instant {
        match self.stage {
            Stage::AwaitingPage { since, .. } => since + LONGEST_WAIT_FOR_PAGE,
            _ => self.connected + LONGEST_VISIT,
        }
    }

    /// Goes as far as it can. Anything but `WouldBlock` ends the visit.
    fn advance(&mut self, desk: &Desk) -> io::Result<()> {
        let (mut buffer, later) = ([0; 4096], || Err(ErrorKind::WouldBlock.into()));
        loop {
            match &mut self.stage {
                Stage::Asking(request) => match self.socket.read(&mut buffer)? {
                    0 => return Ok(()),
                    length => {
                        request.extend(&buffer[..length]);
                        match http::interpret(request) {
                            Wish::Unknown => {}
                            Wish::Page(method) => self.await_page(method, desk),
                            Wish::Other(response) => self.respond(response),
                        }
                    }
                },
                &mut Stage::AwaitingPage { method, since } => match desk.page_for(since) {
                    Some(text) => self.respond(Response::page(text, method)),
                    None if Instant::now() >= self.deadline() => {
                        self.respond(Response::no_reading(method))
                    }
                    None => return self.socket.take_error()?.map_or_else(later, Err),
                },
                Stage::Receiving { response, sent } => match response.after(*sent) {
                    [] => {
                        self.socket.shutdown(Shutdown::Write)?;
                        self.stage = Stage::Leaving;
                    }
                    rest => *sent += self.socket.write(rest)?,
                },
                // One read at a time, since a client may never stop sending.
                Stage::Leaving => {
                    return if self.socket.read(&mut buffer)? == 0 {
                        Ok(())
                    } else {
                        later()
                    };
                }
            }
        }
    }

    fn await_page(&mut self, method: Method, desk: &Desk) {
        self.stage = Stage::AwaitingPage {
            method,
            since: Instant::now(),
        };
        desk.page_wanted.ring();
    }

    fn respond(&mut self, response: Response) {
        self.stage = Stage::Receiving { response, sent: 0 };
    }
}
