//! A small HTTP server on hyper, for the probes, the metrics and the webhook.
//!
//! Guarantees:
//! - Slow or idle clients cannot use up its connections, because a new connection always displaces an old one.
//! - Each connection's memory, handshake time and idle time are limited.

use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;
use tokio_rustls::TlsAcceptor;

/// When there are this many, a new connection closes the one that has gone longest without a response.
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// The API server closes its idle connections sooner than this, so it never sends on one that we are closing.
const IDLE_DEADLINE: Duration = Duration::from_secs(120);
const MAX_BUFFER_BYTES: usize = 32 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub type Response = http::Response<Full<Bytes>>;

pub fn response(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn text_response(status: StatusCode, text: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

/// Listens on `HOST:PORT`. As in Go, `:PORT` means every interface.
pub fn bind(address: &str) -> std::io::Result<TcpListener> {
    let listener = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}")))?,
        None => TcpListener::bind(address)?,
    };
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Serves requests for ever. It returns only if the listener cannot be used at all.
pub async fn serve<H, F>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    handle: H,
) -> std::io::Result<Infallible>
where
    H: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let counter = Arc::new(AtomicU64::new(0));
    let mut connections: Vec<(AbortHandle, Activity)> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The likely cause is a lack of file descriptors, which passes as connections close.
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        connections.retain(|(task, _)| !task.is_finished());
        if connections.len() >= MAX_CONNECTIONS
            && let Some(least_active) =
                (0..connections.len()).min_by_key(|position| connections[*position].1.last())
        {
            connections.swap_remove(least_active).0.abort();
        }
        let activity = Activity {
            counter: counter.clone(),
            last: Arc::default(),
        };
        activity.record();
        let task = tokio::spawn(serve_connection(
            stream,
            tls.clone(),
            handle.clone(),
            activity.clone(),
        ));
        connections.push((task.abort_handle(), activity));
    }
}

/// Says how recently a connection was opened or answered, compared with the server's other connections.
#[derive(Clone)]
struct Activity {
    /// All of a server's connections share this counter.
    counter: Arc<AtomicU64>,
    last: Arc<AtomicU64>,
}

impl Activity {
    fn record(&self) {
        self.last.store(self.counter.fetch_add(1, Relaxed), Relaxed);
    }

    fn last(&self) -> u64 {
        self.last.load(Relaxed)
    }
}

async fn serve_connection<F: Future<Output = Response>>(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    handle: impl Fn(Request<Incoming>) -> F,
    activity: Activity,
) {
    // Without this option the connection is only slower, so a failure is ignored.
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else {
        return serve_http(stream, handle, activity).await;
    };
    if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE_DEADLINE, tls.accept(stream)).await {
        serve_http(stream, handle, activity).await;
    }
}

async fn serve_http<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handle: impl Fn(Request<Incoming>) -> F,
    activity: Activity,
) {
    let service = hyper::service::service_fn(move |request| {
        let response = handle(request);
        let activity = activity.clone();
        async move {
            let response = response.await;
            activity.record();
            Ok::<_, Infallible>(response)
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE_DEADLINE)
        .max_buf_size(MAX_BUFFER_BYTES);
    // An error here is a client's mistake or disconnection, which nobody on our side can act on.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
