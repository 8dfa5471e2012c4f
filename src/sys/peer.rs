//! Who is at the other end of a Unix socket; see `SO_PEERCRED` in unix(7).

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use super::errno::checked;
use crate::stream::Tid;

/// The process that connected `socket`, and its effective user id at that time.
pub fn peer_of(socket: &UnixStream) -> std::io::Result<(Tid, u32)> {
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut size = size_of_val(&peer) as libc::socklen_t;

    // SAFETY: both pointers are to locals, and the kernel writes at most `size` bytes.
    checked(unsafe {
        let peer = (&raw mut peer).cast();
        let fd = socket.as_raw_fd();
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, peer, &mut size)
    })?;
    Ok((Tid(peer.pid), peer.uid))
}
