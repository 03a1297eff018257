//! A small HTTP server that slow or idle clients cannot exhaust.

use anyhow::Context;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;
use tokio_rustls::TlsAcceptor;

/// A connection past this many closes the one that has gone longest without an answer.
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it never sends on one that we are closing.
const IDLE_DEADLINE: Duration = Duration::from_secs(120);
const MAX_BUFFER: usize = 32 << 10;

pub type Answer = Response<Full<Bytes>>;

pub fn answer(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Answer {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(
        http::header::CONTENT_TYPE,
        http::HeaderValue::from_static(content_type),
    );
    response
}

pub fn plain(status: StatusCode, text: &str) -> Answer {
    answer(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

/// `:PORT` means every interface, as in Go.
pub fn bind(flag: &str, address: &str) -> anyhow::Result<TcpListener> {
    let listener = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    let listener = listener.with_context(|| {
        format!("cannot listen on {address:?}; give {flag} a free HOST:PORT or :PORT")
    })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Returns only if the listener cannot be used at all.
pub async fn serve<H, F>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    handle: H,
) -> std::io::Result<()>
where
    H: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Answer> + Send + 'static,
{
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let turns = Arc::new(AtomicU64::new(0));
    let mut open: BTreeMap<u64, (AbortHandle, Arc<AtomicU64>)> = BTreeMap::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely we are out of file descriptors.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        open.retain(|_, (task, _)| !task.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            let stalest = open
                .iter()
                .min_by_key(|(_, (_, answered))| answered.load(Relaxed))
                .map(|(id, _)| *id);
            stalest
                .and_then(|id| open.remove(&id))
                .inspect(|(task, _)| task.abort());
        }
        let _ = stream.set_nodelay(true);
        let id = turns.fetch_add(1, Relaxed);
        let last_answer = Arc::new(AtomicU64::new(id));
        let (tls, handle, turns, answered) = (
            tls.clone(),
            handle.clone(),
            turns.clone(),
            last_answer.clone(),
        );
        let respond = move |request| {
            let (response, turns, answered) = (handle(request), turns.clone(), answered.clone());
            async move {
                let response = response.await;
                answered.store(turns.fetch_add(1, Relaxed), Relaxed);
                response
            }
        };
        let task = tokio::spawn(async move {
            match tls {
                None => converse(stream, respond).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) =
                        tokio::time::timeout(HANDSHAKE_DEADLINE, tls.accept(stream)).await
                    {
                        converse(stream, respond).await;
                    }
                }
            }
        });
        open.insert(id, (task.abort_handle(), last_answer));
    }
}

async fn converse<F: Future<Output = Answer>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    respond: impl Fn(Request<Incoming>) -> F,
) {
    let service = hyper::service::service_fn(|request| {
        let response = respond(request);
        async { Ok::<_, std::convert::Infallible>(response.await) }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE_DEADLINE)
        .max_buf_size(MAX_BUFFER);
    // A client's mistakes and disconnections are its own affair.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
