//! The user's time zone and number format, from the C library.

use std::ffi::CStr;
use std::ptr;
use std::time::SystemTime;

use crate::text::Digits;

/// Formats a time in the local zone as ctime(3) does: `Fri Dec 25 11:25:52 2026`.
pub fn local_time(time: SystemTime) -> String {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
    let seconds = since_epoch.unwrap_or_default().as_secs() as _;

    let mut buffer = [0_u8; 64];
    // SAFETY: `ctime_r` writes at most 26 bytes.
    unsafe { libc::ctime_r(&seconds, buffer.as_mut_ptr().cast()) };

    let text = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    text.to_string_lossy().trim_end().to_owned()
}

/// The decimal point and the thousands separator of the locale that the environment names.
///
/// It uses a locale object of its own, since setlocale(3) would race with other threads.
pub fn locale_digits() -> Digits {
    // SAFETY: the name is a terminated string, and there is no base locale to consume.
    let locale = unsafe { libc::newlocale(libc::LC_NUMERIC_MASK, c"".as_ptr(), ptr::null_mut()) };
    if locale.is_null() {
        // The locale is not installed.
        return Digits {
            decimal_point: ".".to_owned(),
            thousands_separator: String::new(),
        };
    }

    let item = |item| {
        // SAFETY: the locale is valid, and the terminated string is copied before it is freed.
        let text = unsafe { CStr::from_ptr(libc::nl_langinfo_l(item, locale)) };
        text.to_string_lossy().into_owned()
    };
    let digits = Digits {
        decimal_point: item(libc::RADIXCHAR),
        thousands_separator: item(libc::THOUSEP),
    };

    // SAFETY: the locale came from `newlocale`, and is not used again.
    unsafe { libc::freelocale(locale) };
    digits
}
