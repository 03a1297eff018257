//! Stands between a controller and the API server, to fail, delay and cut its requests.

use crate::{Client, block_on, runtime};
use hyper::body::Incoming;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::{AbortHandle, JoinSet};

pub enum Action {
    Pass,
    Delay(Duration),
    Hang,
    Fail(u16),
    /// Answers 429 with this message, and asks for a pause of 30 s.
    Throttle(&'static str),
    /// Answers 200 with this body.
    Answer(String),
}

/// A rule is given each request as `METHOD /path?query`, and says what to do with it.
type Rule = Box<dyn FnMut(&str) -> Action + Send>;

pub struct Proxy {
    url: String,
    rule: Arc<Mutex<Rule>>,
    connections: Arc<Mutex<JoinSet<()>>>,
    requests: Arc<Mutex<Vec<String>>>,
    accepting: AbortHandle,
}

impl Proxy {
    /// Starts a proxy that forwards requests with `upstream`'s credentials.
    pub fn new(upstream: &Client) -> Self {
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|_| Action::Pass)));
        let connections = Arc::new(Mutex::new(JoinSet::new()));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let client = upstream.api.kube();
        let shared_rule = rule.clone();
        let shared_connections = connections.clone();
        let shared_requests = requests.clone();
        let accepting = runtime().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                let client = client.clone();
                let rule = shared_rule.clone();
                let requests = shared_requests.clone();
                let service = hyper::service::service_fn(move |request| {
                    let request_line = format!("{} {}", request.method(), request.uri());
                    let action = rule.lock()(&request_line);
                    requests.lock().push(request_line);
                    forward(client.clone(), request, action)
                });
                let connection = hyper::server::conn::http1::Builder::new()
                    .serve_connection(hyper_util::rt::TokioIo::new(stream), service);
                shared_connections
                    .lock()
                    .spawn(async move { _ = connection.await });
            }
        });
        Self {
            url,
            rule,
            connections,
            requests,
            accepting: accepting.abort_handle(),
        }
    }

    pub fn client(&self) -> Client {
        Client::new(json!({"server": self.url}), json!({}))
    }

    pub fn set(&self, rule: impl FnMut(&str) -> Action + Send + 'static) {
        *self.rule.lock() = Box::new(rule);
    }

    /// Returns every request so far, as `METHOD /path?query`.
    ///
    /// A test must assert on these. A panic in a rule would end only a connection's task, and go unnoticed.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }

    pub fn heal(&self) {
        self.set(|_| Action::Pass);
    }

    pub fn cut_connections(&self) {
        self.connections.lock().abort_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
        self.cut_connections();
    }
}

async fn forward(
    client: kube::Client,
    request: http::Request<Incoming>,
    action: Action,
) -> Result<http::Response<Body>, kube::Error> {
    let answer = |code: u16, body: String| {
        Ok::<_, kube::Error>(
            http::Response::builder()
                .status(code)
                .body(body.into_bytes().into())
                .unwrap(),
        )
    };
    match action {
        Action::Pass => {}
        Action::Delay(time) => tokio::time::sleep(time).await,
        Action::Hang => std::future::pending().await,
        Action::Fail(code) => {
            return answer(
                code,
                json!({"kind": "Status", "code": code, "message": "injected"}).to_string(),
            );
        }
        Action::Throttle(message) => {
            let mut response = answer(
                429,
                json!({"kind": "Status", "code": 429, "message": message}).to_string(),
            )?;
            response
                .headers_mut()
                .insert(http::header::RETRY_AFTER, 30.into());
            return Ok(response);
        }
        Action::Answer(body) => return answer(200, body),
    }
    let (mut head, body) = request.into_parts();
    head.headers.remove(http::header::HOST);
    let body = http_body_util::BodyExt::collect(body)
        .await
        .map_err(kube::Error::HyperError)?
        .to_bytes();
    client
        .send(http::Request::from_parts(head, body.into()))
        .await
}
