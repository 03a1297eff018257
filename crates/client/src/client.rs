//! Sends single requests.

use crate::transport::Transport;
use crate::{Connection, Protocol, RequestObserver};
use bytes::Bytes;
use http::{Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use podgroup_wire::{ApiError, Encoding, Object};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

/// An admission webhook may take this long, so a shorter deadline could fail a write that is merely slow.
const REQUEST_DEADLINE: Duration = Duration::from_secs(30);
/// The other requests wait at most this long for the first one to open the connection that they will share.
const WAIT_FOR_SHARED_CONNECTION: Duration = Duration::from_secs(2);

/// A client that leaves objects undecoded, so that the caller decodes only the fields that it needs.
#[derive(Clone)]
pub struct Client {
    kube: kube::Client,
    transport: Arc<Transport>,
    /// With HTTP/2 the first request holds this and then closes it. Otherwise each of the others would connect too.
    first_request: Option<Arc<Semaphore>>,
}

impl Client {
    /// Reads the kubeconfig, but sends no request yet.
    pub async fn new(connection: &Connection) -> anyhow::Result<Self> {
        Self::with_observer(connection, Arc::new(|_, _| {})).await
    }

    pub async fn with_observer(
        connection: &Connection,
        observer: RequestObserver,
    ) -> anyhow::Result<Self> {
        let transport = Arc::new(Transport::new(connection.route().await?, observer)?);
        Ok(Self {
            kube: transport.kube_client(Protocol::Http1)?,
            transport,
            first_request: None,
        })
    }

    /// Returns a client for the same server that shares no connection with this one, and runs on the caller's runtime.
    pub fn with_own_connections(&self, protocol: Protocol) -> anyhow::Result<Self> {
        Ok(Self {
            kube: self.transport.kube_client(protocol)?,
            transport: self.transport.clone(),
            first_request: (protocol == Protocol::PreferHttp2).then(|| Arc::new(Semaphore::new(1))),
        })
    }

    /// Returns the client for `kube::Api`. Wrap each of its calls in [`with_deadline`].
    pub fn kube(&self) -> kube::Client {
        self.kube.clone()
    }

    /// Returns the namespace of the kubeconfig's context, or of the pod that we run in.
    pub fn default_namespace(&self) -> &str {
        self.kube.default_namespace()
    }

    pub async fn get(&self, url: &str, encoding: Encoding) -> Result<Object, ApiError> {
        self.request(Method::GET, url, encoding, None).await
    }

    /// Sends a JSON body and asks for a JSON response. A `PATCH` is a JSON merge patch.
    pub async fn write(&self, method: Method, url: &str, body: &Value) -> Result<Object, ApiError> {
        self.request(method, url, Encoding::Json, Some(body)).await
    }

    /// Sends a request and asks for the response in `encoding`.
    pub async fn request(
        &self,
        method: Method,
        url: &str,
        encoding: Encoding,
        body: Option<&Value>,
    ) -> Result<Object, ApiError> {
        within(REQUEST_DEADLINE, async {
            let response = self
                .open(method, url, encoding.accept_object(), body)
                .await?;
            let bytes = response.collect_bytes().await.map_err(no_response)?;
            Ok(Object::from_response(bytes)?)
        })
        .await
    }

    /// Sends a request, and returns the unread body of a successful response.
    pub(crate) async fn open(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Body, ApiError> {
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let head = http::Request::builder()
            .method(method)
            .uri(url)
            .header(header::ACCEPT, accept);
        let request = match body {
            Some(body) => head
                .header(header::CONTENT_TYPE, content_type)
                .body(body.to_string().into_bytes().into()),
            None => head.body(Body::empty()),
        };
        let response = self
            .send(request.map_err(no_response)?)
            .await
            .map_err(no_response)?;
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| {
            let seconds = value.to_str().ok()?.parse().ok()?;
            Some(Duration::from_secs(seconds))
        });
        let bytes = body.collect_bytes().await.unwrap_or_default();
        Err(ApiError::from_response(head.status, &bytes, retry_after))
    }

    async fn send(&self, request: http::Request<Body>) -> kube::Result<http::Response<Body>> {
        let Some(first_request) = &self.first_request else {
            return self.kube.send(request).await;
        };
        let _permit =
            tokio::time::timeout(WAIT_FOR_SHARED_CONNECTION, first_request.acquire()).await;
        let response = self.kube.send(request).await;
        first_request.close();
        response
    }
}

/// Gives a call of `kube::Api` the deadline and the error type of our own requests.
pub async fn with_deadline<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    within(REQUEST_DEADLINE, async {
        call.await.map_err(from_kube_error)
    })
    .await
}

pub(crate) fn from_kube_error(error: kube::Error) -> ApiError {
    match error {
        kube::Error::Api(status) => {
            ApiError::from_status_fields(status.code.into(), &status.message)
        }
        kube::Error::SerdeError(error) => podgroup_wire::DecodeError::from(error).into(),
        other => no_response(other),
    }
}

/// Keeps only the innermost cause, such as "connection refused". The outer ones only name the layers that it passed.
fn no_response(error: impl std::error::Error) -> ApiError {
    let innermost = std::iter::successors(error.source(), |cause| cause.source()).last();
    ApiError::NoResponse(innermost.map_or_else(|| error.to_string(), ToString::to_string))
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    let result = tokio::time::timeout(limit, work).await;
    result.unwrap_or_else(|_| Err(timed_out(limit)))
}

pub(crate) fn timed_out(limit: Duration) -> ApiError {
    ApiError::NoResponse(format!("no answer for {} s", limit.as_secs()))
}

/// Returns the next bytes of a body, or `None` at its end.
pub(crate) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, ApiError> {
    let frame = body.frame().await.transpose().map_err(no_response)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
