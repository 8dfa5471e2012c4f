//! As much of HTTP/1 as a scrape needs: one request without a body, and one response.

use std::sync::Arc;

use crate::format::prometheus::CONTENT_TYPE;

pub const MAX_REQUEST_LENGTH: usize = 16 << 10;
const MAX_HEADERS: usize = 100;

pub enum Wish {
    /// The request has not ended yet.
    Unknown,
    Page(Method),
    Other(Response),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Get,
    Head,
}

pub struct Response {
    head: String,
    body: Arc<[u8]>,
}

pub fn interpret(received: &[u8]) -> Wish {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let refuse = |status| {
        Wish::Other(Response::plain(
            status,
            "evstat answers GET /metrics\n",
            Method::Get,
        ))
    };
    match request.parse(received) {
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) if received.len() < MAX_REQUEST_LENGTH => {
            return Wish::Unknown;
        }
        Ok(_) | Err(httparse::Error::TooManyHeaders) => {
            return refuse("431 Request Header Fields Too Large");
        }
        Err(_) => return refuse("400 Bad Request"),
    }
    let method = match request.method {
        Some("GET") => Method::Get,
        Some("HEAD") => Method::Head,
        _ => return refuse("405 Method Not Allowed"),
    };
    match request.path.and_then(|target| target.split('?').next()) {
        Some("/metrics" | "/metrics/") => Wish::Page(method),
        Some("/") => Wish::Other(Response::plain("200 OK", "evstat: see /metrics\n", method)),
        _ => Wish::Other(Response::plain(
            "404 Not Found",
            "evstat: see /metrics\n",
            method,
        )),
    }
}

impl Response {
    pub fn page(text: Arc<[u8]>, method: Method) -> Self {
        Self::new("200 OK", CONTENT_TYPE, text, method)
    }

    /// Old numbers would pass for a machine on which nothing happens.
    pub fn no_reading(method: Method) -> Self {
        Self::plain(
            "503 Service Unavailable",
            "the counters could not be read in time\n",
            method,
        )
    }

    fn plain(status: &str, text: &str, method: Method) -> Self {
        Self::new(
            status,
            "text/plain; charset=utf-8",
            text.as_bytes().into(),
            method,
        )
    }

    fn new(status: &str, content_type: &str, body: Arc<[u8]>, method: Method) -> Self {
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
            body.len()
        );
        Self {
            head,
            body: if method == Method::Head {
                Arc::default()
            } else {
                body
            },
        }
    }

    /// The bytes to send next; none at the end.
    pub fn after(&self, sent: usize) -> &[u8] {
        sent.checked_sub(self.head.len())
            .map_or_else(|| &self.head.as_bytes()[sent..], |at| &self.body[at..])
    }
}
