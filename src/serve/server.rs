//! The HTTP thread. No socket ever blocks it, and each connection's memory and time are limited, so
//! one client cannot hold up another.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::allowed_hosts::AllowedHosts;
use super::connection::Connection;
use super::scrape_cache::ScrapeCache;
use crate::sys;

const MAX_CONNECTIONS: usize = 128;
/// Few enough that a new connection's request is read before later ones can evict it.
const MAX_ACCEPTS_PER_POLL: usize = 16;
/// How many clients can be served at once when counters have taken every other descriptor.
const RESERVED_DESCRIPTORS: usize = 4;
/// How long to wait for descriptors or memory to become free.
const BACK_OFF: Duration = Duration::from_millis(50);

/// Starts the HTTP thread, which lasts as long as the process.
pub fn start(listener: TcpListener, cache: Arc<ScrapeCache>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut server = Server {
        hosts: AllowedHosts::for_address(listener.local_addr()?.ip()),
        listener,
        cache,
        connections: Vec::new(),
        reserve: Vec::new(),
    };
    server.fill_reserve();

    sys::spawn_thread("evstat-http", || server.run())
}

struct Server {
    listener: TcpListener,
    hosts: AllowedHosts,
    cache: Arc<ScrapeCache>,
    connections: Vec<Connection>,
    /// Placeholders that keep descriptor numbers from the counting thread, which opens counters for
    /// as long as cgroups appear. One is closed when a client needs its number.
    reserve: Vec<OwnedFd>,
}

impl Server {
    fn run(mut self) {
        loop {
            let mut ready = self.wait().into_iter();
            self.cache.published.clear();

            let now = Instant::now();
            self.connections.retain_mut(|connection| {
                connection.update(ready.next() == Some(true), now, &self.cache, &self.hosts)
            });

            self.accept();
            self.fill_reserve();
        }
    }

    /// Waits for anything to do. Returns, for each connection, whether its socket is ready.
    fn wait(&self) -> Vec<bool> {
        let mut poll_fds: Vec<_> = self.connections.iter().map(Connection::poll_fd).collect();
        poll_fds.push(PollFd::new(&self.listener, PollFlags::IN));
        poll_fds.push(PollFd::new(&self.cache.published, PollFlags::IN));

        let deadline = self.connections.iter().map(Connection::deadline).min();
        let timeout = deadline.and_then(|at| Timespec::try_from(at - Instant::now()).ok());
        if poll(&mut poll_fds, timeout.as_ref()).is_err() {
            std::thread::sleep(BACK_OFF);
        }

        poll_fds[..self.connections.len()]
            .iter()
            .map(|socket| !socket.revents().is_empty())
            .collect()
    }

    fn accept(&mut self) {
        let connections_before = self.connections.len();

        for _ in 0..MAX_ACCEPTS_PER_POLL {
            let accepted = self.listener.accept();
            match accepted.and_then(|(socket, peer)| Connection::new(socket, peer.ip())) {
                Ok(connection) => self.connections.push(connection),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // accept(2) fails for want of a descriptor even if no client is waiting.
                Err(_) if !self.has_waiting_client() => return,
                Err(_) => {
                    if self.reserve.pop().is_some() {
                        continue;
                    }
                    // A connection that has just been accepted first gets the chance to be served.
                    if self.connections.len() > connections_before {
                        return;
                    }
                    if !self.evict() {
                        std::thread::sleep(BACK_OFF);
                        return;
                    }
                }
            }

            if self.connections.len() > MAX_CONNECTIONS {
                self.evict();
            }
        }
    }

    fn fill_reserve(&mut self) {
        while self.reserve.len() < RESERVED_DESCRIPTORS
            && let Ok(placeholder) = self.listener.as_fd().try_clone_to_owned()
        {
            self.reserve.push(placeholder);
        }
    }

    fn has_waiting_client(&self) -> bool {
        let mut poll_fds = [PollFd::new(&self.listener, PollFlags::IN)];
        poll(&mut poll_fds, Some(&Timespec::default())) == Ok(1)
    }

    /// Closes the connection that can best be spared. Returns false if there is none.
    fn evict(&mut self) -> bool {
        let indexes = 0..self.connections.len();
        let Some(index) = indexes.min_by_key(|&index| self.connections[index].eviction_key())
        else {
            return false;
        };
        self.connections.remove(index);
        true
    }
}
