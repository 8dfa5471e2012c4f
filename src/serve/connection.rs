//! One client's connection: a state machine over a non-blocking socket.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown, TcpStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::allowed_hosts::AllowedHosts;
use super::http::{self, ContentEncoding, Method, Response, Route};
use super::scrape_cache::{ScrapeCache, ScraperId};

const MAX_LIFETIME: Duration = Duration::from_secs(30);
/// Less than Prometheus's default scrape timeout, so that it sees the status.
const MAX_WAIT_FOR_READING: Duration = Duration::from_secs(8);

/// A connection, from its accept to its close.
pub struct Connection {
    socket: TcpStream,
    peer: IpAddr,
    state: ConnectionState,
    accepted: Instant,
    last_active: Instant,
}

enum ConnectionState {
    /// Holds the part of the request that has arrived.
    Receiving(Vec<u8>),
    /// The counting thread has been asked for something.
    AwaitingReading {
        method: Method,
        awaited: Awaited,
        since: Instant,
    },
    Sending {
        response: Response,
        sent: usize,
    },
    /// Discards input until the client closes. Closing with unread input would send a reset
    /// (`__tcp_close`), which could cut the response short.
    Draining,
}

/// What a client needs of the counting thread.
#[derive(Clone, Copy)]
enum Awaited {
    Exposition(ScraperId, ContentEncoding),
    /// Only that it wakes up.
    Acknowledgement,
}

impl Awaited {
    /// The response to a request that came at `since`, once there is one.
    fn response(self, method: Method, since: Instant, cache: &ScrapeCache) -> Option<Response> {
        match self {
            Self::Exposition(scraper, encoding) => Some(Response::metrics(
                cache.get(scraper, since)?,
                method,
                encoding,
            )),
            Self::Acknowledgement => cache
                .was_acknowledged_since(since)
                .then(|| Response::healthy(method)),
        }
    }
}

impl Connection {
    /// Wraps a socket that has just been accepted.
    pub fn new(socket: TcpStream, peer: IpAddr) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;

        let now = Instant::now();
        Ok(Self {
            socket,
            peer,
            state: ConnectionState::Receiving(Vec::new()),
            accepted: now,
            last_active: now,
        })
    }

    /// The socket, with the events that the connection is waiting for.
    pub fn poll_fd(&self) -> PollFd<'_> {
        let events = match self.state {
            ConnectionState::Receiving(_) | ConnectionState::Draining => PollFlags::IN,
            ConnectionState::Sending { .. } => PollFlags::OUT,
            ConnectionState::AwaitingReading { .. } => PollFlags::empty(),
        };
        PollFd::new(&self.socket, events)
    }

    /// The time by which [`Self::update`] must be called, even if the socket is not ready.
    pub fn deadline(&self) -> Instant {
        match self.state {
            ConnectionState::AwaitingReading { since, .. } => since + MAX_WAIT_FOR_READING,
            _ => self.accepted + MAX_LIFETIME,
        }
    }

    /// Sorts first the connection to evict: the longest silent, but not one that is waiting for us.
    pub fn eviction_key(&self) -> (bool, Instant) {
        (self.is_awaiting_reading(), self.last_active)
    }

    fn is_awaiting_reading(&self) -> bool {
        matches!(self.state, ConnectionState::AwaitingReading { .. })
    }

    /// Does all that can be done without blocking, and returns whether the connection stays open.
    pub fn update(
        &mut self,
        is_ready: bool,
        now: Instant,
        cache: &ScrapeCache,
        hosts: &AllowedHosts,
    ) -> bool {
        if is_ready {
            self.last_active = now;
        }

        if is_ready || self.is_awaiting_reading() {
            match self.advance(cache, hosts) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => return false,
            }
        }
        now < self.deadline()
    }

    /// Returns `Ok` when the client has closed, and `WouldBlock` when there is more to come.
    fn advance(&mut self, cache: &ScrapeCache, hosts: &AllowedHosts) -> io::Result<()> {
        let mut buffer = [0; 4096];
        loop {
            match &mut self.state {
                ConnectionState::Receiving(request) => {
                    let length = self.socket.read(&mut buffer)?;
                    if length == 0 {
                        return Ok(());
                    }

                    request.extend(&buffer[..length]);
                    let route = http::route(request, hosts);
                    self.follow(route, cache);
                }
                &mut ConnectionState::AwaitingReading {
                    method,
                    awaited,
                    since,
                } => {
                    if let Some(response) = awaited.response(method, since, cache) {
                        self.respond(response);
                    } else if Instant::now() >= self.deadline() {
                        self.respond(Response::unavailable(method));
                    } else {
                        let error = self.socket.take_error()?;
                        return Err(error.unwrap_or(ErrorKind::WouldBlock.into()));
                    }
                }
                ConnectionState::Sending { response, sent } => match response.unsent(*sent) {
                    [] => {
                        self.socket.shutdown(Shutdown::Write)?;
                        self.state = ConnectionState::Draining;
                    }
                    rest => *sent += self.socket.write(rest)?,
                },
                ConnectionState::Draining => {
                    // Only one read, since a client may never stop sending.
                    return match self.socket.read(&mut buffer)? {
                        0 => Ok(()),
                        _ => Err(ErrorKind::WouldBlock.into()),
                    };
                }
            }
        }
    }

    fn follow(&mut self, route: Route, cache: &ScrapeCache) {
        let since = Instant::now();
        let (method, awaited) = match route {
            Route::Incomplete => return,
            Route::Fixed(response) => return self.respond(response),
            Route::Metrics {
                method,
                encoding,
                user_agent,
            } => {
                let scraper = cache.request(ScraperId::new(self.peer, &user_agent), since);
                (method, Awaited::Exposition(scraper, encoding))
            }
            Route::Health(method) => {
                cache.requested.set();
                (method, Awaited::Acknowledgement)
            }
        };

        self.state = ConnectionState::AwaitingReading {
            method,
            awaited,
            since,
        };
    }

    fn respond(&mut self, response: Response) {
        self.state = ConnectionState::Sending { response, sent: 0 };
    }
}
