//! kube's client on a connector of our own, without hidden retries.

use anyhow::Context;
use bytes::Bytes;
use http::{HeaderValue, Method, header};
use http_body_util::BodyExt;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use podgroup_engine::Failure;
use podgroup_index::Encoding;
use podgroup_index::wire::{self, Object};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// As long as an admission webhook may take.
const CALL_DEADLINE: Duration = Duration::from_secs(30);

/// Where the API server is. What is left out is found as kubectl finds it, or else from inside a pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub master: Option<http::Uri>,
}

impl Connection {
    async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match (&self.kubeconfig, &self.context, &self.master) {
            (Some(path), ..) => {
                let file = Kubeconfig::read_from(path)
                    .context("cannot read the file given to --kubeconfig")?;
                kube::Config::from_custom_kubeconfig(file, &options)
                    .await
                    .context("cannot use --kubeconfig")?
            }
            (None, Some(_), _) => kube::Config::from_kubeconfig(&options)
                .await
                .context("cannot use --context")?,
            // Credentials meant for another server are not sent to this one.
            (None, None, Some(master)) => kube::Config::new(master.clone()),
            (None, None, None) => kube::Config::infer().await.map_err(|error| {
                anyhow::anyhow!(
                    "no cluster found; pass --kubeconfig, set KUBECONFIG, or run in a pod ({error})"
                )
            })?,
        };
        if let Some(master) = &self.master {
            config.cluster_url = master.clone();
        }
        // A hidden retry would replay a decision that may be minutes old.
        config.default_retry = false;
        let agent = concat!("podgroup-controller/", env!("CARGO_PKG_VERSION"));
        config
            .headers
            .push((header::USER_AGENT, HeaderValue::from_static(agent)));
        Ok(config)
    }
}

type Observer = dyn Fn(&Method, u16) + Send + Sync;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    observer: Arc<Observer>,
}

impl Api {
    /// Sends nothing yet. `observer` hears each request's method and status, which is 0 without an answer.
    pub async fn new(
        connection: &Connection,
        observer: impl Fn(&Method, u16) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let config = connection.config().await?;
        let client = if config.proxy_url.is_some() {
            config.try_into()?
        } else {
            direct_client(config)?
        };
        Ok(Self {
            client,
            observer: Arc::new(observer),
        })
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    pub async fn get(&self, url: &str, encoding: Encoding) -> Result<Object, Failure> {
        self.call(Method::GET, url, accept(encoding), None).await
    }

    /// Sends JSON and returns JSON. A patch is a merge patch.
    pub async fn write(&self, method: Method, url: &str, body: &Value) -> Result<Object, Failure> {
        self.call(method, url, accept(Encoding::Json), Some(body))
            .await
    }

    pub(crate) async fn call(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Object, Failure> {
        within(CALL_DEADLINE, async {
            let bytes = self
                .open(method, url, accept, body)
                .await?
                .collect_bytes()
                .await
                .map_err(no_answer)?;
            Object::from_reply(bytes).map_err(no_answer)
        })
        .await
    }

    /// Returns the body of a successful response, still to be read.
    pub(crate) async fn open(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Body, Failure> {
        let mut request = http::Request::builder()
            .method(&method)
            .uri(url)
            .header(header::ACCEPT, accept);
        if body.is_some() {
            let content = if method == Method::PATCH {
                "application/merge-patch+json"
            } else {
                "application/json"
            };
            request = request.header(header::CONTENT_TYPE, content);
        }
        let body = body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into());
        let response = self
            .client
            .send(request.body(body).map_err(no_answer)?)
            .await;
        (self.observer)(
            &method,
            response
                .as_ref()
                .map_or(0, |response| response.status().as_u16()),
        );
        let (head, body) = response.map_err(no_answer)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let seconds = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let bytes = body.collect_bytes().await.unwrap_or_default();
        let message = match Object::from_reply(bytes.clone())
            .and_then(|object| object.decode::<wire::Status>())
        {
            Ok(status) => wire::text(&status.message).to_owned(),
            Err(_) => String::from_utf8_lossy(&bytes).trim().to_owned(),
        };
        Err(Failure {
            code: head.status.as_u16(),
            message,
            retry_after: seconds.map(Duration::from_secs),
        })
    }
}

/// kube's own connector has neither `TCP_NODELAY` nor keepalive, which finds a dead peer within 30 s.
fn direct_client(config: kube::Config) -> anyhow::Result<kube::Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(5)));
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// The `Accept` header for one object, or a watch.
pub(crate) fn accept(encoding: Encoding) -> &'static str {
    match encoding {
        Encoding::Json => "application/json",
        Encoding::Protobuf => "application/vnd.kubernetes.protobuf,application/json",
        Encoding::Metadata => {
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
        }
    }
}

/// Keeps the innermost cause, which is the one that says what happened.
pub(crate) fn no_answer(error: impl std::error::Error) -> Failure {
    let innermost = std::iter::successors(error.source(), |cause| cause.source()).last();
    Failure::new(
        0,
        innermost.map_or_else(|| error.to_string(), ToString::to_string),
    )
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let timed_out = |_| Failure::new(0, format!("no answer for {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(timed_out)?
}

/// `None` at the end of the body.
pub(crate) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Failure> {
    let frame = body.frame().await.transpose().map_err(no_answer)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
