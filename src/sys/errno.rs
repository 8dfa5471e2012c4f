//! The C convention for errors, as a `Result`.

use std::io;

use rustix::io::Errno;

/// Turns a negative return value of a C function into the error in `errno`.
pub(super) fn checked<T: Default + PartialOrd>(returned: T) -> Result<T, Errno> {
    if returned < T::default() {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    }
    Ok(returned)
}
