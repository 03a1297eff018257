//! A tower layer that reports every request, so that the request metric also counts those of `kube::Api`.

use futures::future::BoxFuture;
use http::{Method, Request, Response, StatusCode};
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{Layer, Service};

/// Is called with each request's method and status. The status is `None` if there was no response.
pub type RequestObserver = Arc<dyn Fn(&Method, Option<StatusCode>) + Send + Sync>;

pub(crate) struct ObserverLayer(pub RequestObserver);

impl<S> Layer<S> for ObserverLayer {
    type Service = Observed<S>;

    fn layer(&self, inner: S) -> Observed<S> {
        Observed {
            inner,
            observer: self.0.clone(),
        }
    }
}

pub(crate) struct Observed<S> {
    inner: S,
    observer: RequestObserver,
}

impl<S, RequestBody, ResponseBody> Service<Request<RequestBody>> for Observed<S>
where
    S: Service<Request<RequestBody>, Response = Response<ResponseBody>>,
    S::Future: Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<RequestBody>) -> Self::Future {
        let method = request.method().clone();
        let observer = self.observer.clone();
        let response = self.inner.call(request);
        Box::pin(async move {
            let result = response.await;
            observer(&method, result.as_ref().ok().map(Response::status));
            result
        })
    }
}
