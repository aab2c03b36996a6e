//! An HTTP server on loopback, for as long as a test keeps it.

use std::sync::Arc;
use std::thread;

use serde_json::Value;
use tiny_http::{Header, Response};

pub struct Server {
    server: Arc<tiny_http::Server>,
}

pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl From<Value> for Reply {
    fn from(json: Value) -> Self {
        Self { status: 200, content_type: "application/json", body: json.to_string() }
    }
}

impl Server {
    /// `answer` gets each request's address and its JSON.
    pub fn start(answer: impl Fn(&str, Value) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_with_pages(move |url, request| (answer(url, request), None))
    }

    /// `answer` also gives the address of the next page, if there is one.
    pub fn start_with_pages(
        answer: impl Fn(&str, Value) -> (Reply, Option<String>) + Send + Sync + 'static,
    ) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let answer = Arc::new(answer);
        let serving = server.clone();
        thread::spawn(move || {
            for mut request in serving.incoming_requests() {
                let answer = answer.clone();
                thread::spawn(move || {
                    let json = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                    let (Reply { status, content_type, body }, next) = answer(request.url(), json);
                    let mut response = Response::from_string(body).with_status_code(status);
                    response.add_header(Header::from_bytes("content-type", content_type).unwrap());
                    if let Some(next) = next {
                        let link = format!("<{next}>; rel=\"next\"");
                        response.add_header(Header::from_bytes("link", link).unwrap());
                    }
                    let _ = request.respond(response);
                });
            }
        });
        Self { server }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
