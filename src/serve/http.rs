//! As much of HTTP/1 as a scrape needs: one request without a body, and one response.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::allowed_hosts::AllowedHosts;
use super::prometheus::CONTENT_TYPE;

const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;

/// What to do about the bytes that a client has sent so far.
pub enum Route {
    /// Wait for the rest of the request.
    Incomplete,
    /// Answer with the exposition.
    Metrics {
        method: Method,
        encoding: ContentEncoding,
        user_agent: String,
    },
    /// Answer whether the counting thread is alive.
    Health(Method),
    /// Answer with this response.
    Fixed(Response),
}

/// The request methods that the server supports.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Get,
    Head,
}

/// How an exposition is sent.
#[derive(Clone, Copy)]
pub enum ContentEncoding {
    Identity,
    Gzip,
}

/// A whole response, after which the connection closes.
pub struct Response {
    head: String,
    body: Arc<Vec<u8>>,
}

/// Parses a request, and decides how to answer it.
pub fn route(received: &[u8], hosts: &AllowedHosts) -> Route {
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

    let (authority, path) = split_target(request.path.unwrap_or_default());
    // RFC 9112, 3.2.2: a target in absolute form overrides the Host header.
    let is_allowed = match authority {
        Some(authority) => hosts.allows(authority),
        None => header_values(&request, "host").all(|host| hosts.allows(&host)),
    };
    if !is_allowed {
        let text = "on a loopback address, evstat answers only to localhost, \
                    this host's name and IP addresses\n";
        return Route::Fixed(Response::plain("403 Forbidden", text, method));
    }

    let status = match path {
        "/metrics" | "/metrics/" => {
            let user_agent = header_values(&request, "user-agent").collect();
            let encoding = choose_encoding(&request);
            return Route::Metrics {
                method,
                encoding,
                user_agent,
            };
        }
        "/healthz" => return Route::Health(method),
        "/" => "200 OK",
        _ => "404 Not Found",
    };
    Route::Fixed(Response::plain(status, "evstat: see /metrics\n", method))
}

/// Splits a request's target into its authority, if it is in absolute form, and its path.
fn split_target(target: &str) -> (Option<&str>, &str) {
    let target = target.split_once('?').map_or(target, |(before, _)| before);

    match target.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => match rest.find('/') {
            Some(slash) => (Some(&rest[..slash]), &rest[slash..]),
            None => (Some(rest), "/"),
        },
        _ => (None, target),
    }
}

/// Gzip, if the client lists it or `*` with a weight above zero (RFC 9110, 12.5.3).
fn choose_encoding(request: &httparse::Request) -> ContentEncoding {
    let (mut gzip_weight, mut other_weight) = (None, None);

    for header in header_values(request, "accept-encoding") {
        for item in header
            .to_ascii_lowercase()
            .replace([' ', '\t'], "")
            .split(',')
        {
            let (coding, weight) = item.split_once(";q=").unwrap_or((item, "1"));
            match coding {
                "gzip" | "x-gzip" => gzip_weight = weight.parse::<f32>().ok(),
                "*" => other_weight = weight.parse().ok(),
                _ => {}
            }
        }
    }

    if gzip_weight.or(other_weight) > Some(0.0) {
        ContentEncoding::Gzip
    } else {
        ContentEncoding::Identity
    }
}

fn gzip(text: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text)?;
    encoder.finish()
}

fn header_values<'r>(
    request: &'r httparse::Request,
    name: &'r str,
) -> impl Iterator<Item = Cow<'r, str>> {
    let headers = request.headers.iter();
    headers
        .filter(move |header| header.name.eq_ignore_ascii_case(name))
        .map(|header| String::from_utf8_lossy(header.value))
}

impl Response {
    /// The response that carries an exposition.
    pub fn metrics(text: Arc<Vec<u8>>, method: Method, encoding: ContentEncoding) -> Self {
        let mut headers = format!("Content-Type: {CONTENT_TYPE}\r\nVary: Accept-Encoding\r\n");
        let mut body = text;

        if let ContentEncoding::Gzip = encoding
            && let Ok(compressed) = gzip(&body)
        {
            headers += "Content-Encoding: gzip\r\n";
            body = compressed.into();
        }
        Self::new("200 OK", &headers, body, method)
    }

    /// The response to `/healthz` when the counting thread has answered.
    pub fn healthy(method: Method) -> Self {
        Self::plain("200 OK", "ok\n", method)
    }

    /// The response when no reading came in time. Old numbers would look like an idle machine.
    pub fn unavailable(method: Method) -> Self {
        let text = "the counters could not be read in time\n";
        Self::plain("503 Service Unavailable", text, method)
    }

    fn plain(status: &str, text: &str, method: Method) -> Self {
        let headers = "Content-Type: text/plain; charset=utf-8\r\n";
        Self::new(status, headers, Arc::new(text.into()), method)
    }

    fn new(status: &str, headers: &str, body: Arc<Vec<u8>>, method: Method) -> Self {
        let head = format!(
            "HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\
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
