//! As much of HTTP/1 as a scrape needs: one request without a body, and one response.

use std::sync::Arc;

use super::prometheus::CONTENT_TYPE;

const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;

/// What to do about the bytes that a client has sent so far.
pub enum Route {
    /// Wait for the rest of the request.
    Incomplete,
    /// Answer with the exposition.
    Metrics(Method),
    /// Answer with this response.
    Fixed(Response),
}

/// The request methods that the server supports.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Get,
    Head,
}

/// A whole response, after which the connection closes.
pub struct Response {
    head: String,
    body: Arc<[u8]>,
}

/// Parses a request, and decides how to answer it.
pub fn route(received: &[u8]) -> Route {
    let refuse = |status| {
        let text = "evstat answers GET /metrics\n";
        Route::Fixed(Response::plain(status, text, Method::Get))
    };

    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(received) {
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) if received.len() < MAX_REQUEST_BYTES => {
            return Route::Incomplete;
        }
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            return refuse("431 Request Header Fields Too Large");
        }
        Err(_) => return refuse("400 Bad Request"),
    }

    let method = match request.method {
        Some("GET") => Method::Get,
        Some("HEAD") => Method::Head,
        _ => return refuse("405 Method Not Allowed"),
    };

    let target = request.path.unwrap_or_default();
    let path = target.split_once('?').map_or(target, |(path, _)| path);
    let status = match path {
        "/metrics" | "/metrics/" => return Route::Metrics(method),
        "/" => "200 OK",
        _ => "404 Not Found",
    };
    Route::Fixed(Response::plain(status, "evstat: see /metrics\n", method))
}

impl Response {
    /// The response that carries an exposition.
    pub fn metrics(text: Arc<[u8]>, method: Method) -> Self {
        Self::new("200 OK", CONTENT_TYPE, text, method)
    }

    /// The response when no reading came in time. Old numbers would look like an idle machine.
    pub fn unavailable(method: Method) -> Self {
        let text = "the counters could not be read in time\n";
        Self::plain("503 Service Unavailable", text, method)
    }

    fn plain(status: &str, text: &str, method: Method) -> Self {
        let content_type = "text/plain; charset=utf-8";
        Self::new(status, content_type, text.as_bytes().into(), method)
    }

    fn new(status: &str, content_type: &str, body: Arc<[u8]>, method: Method) -> Self {
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
            body.len()
        );
        let body = match method {
            Method::Get => body,
            Method::Head => Arc::default(),
        };
        Self { head, body }
    }

    /// The bytes to send next, when `sent` have gone. It is empty at the end.
    pub fn unsent(&self, sent: usize) -> &[u8] {
        match sent.checked_sub(self.head.len()) {
            Some(offset) => &self.body[offset..],
            None => &self.head.as_bytes()[sent..],
        }
    }
}
