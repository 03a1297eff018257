//! Builds HTTP clients for one API server. They share its credentials, and each has connections of its own.

use crate::credentials::Credentials;
use crate::observer::{ObserverLayer, RequestObserver};
use futures::FutureExt;
use http::{Request, StatusCode};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ClientBuilder, ConfigExt};
use std::sync::Arc;
use std::time::Duration;
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// A connection that has been silent for this long is tested.
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// Each request in flight has a connection of its own. This takes the least CPU.
    Http1,
    /// All requests share one connection, if the server offers HTTP/2.
    PreferHttp2,
}

pub(crate) struct Transport {
    config: Arc<kube::Config>,
    tls: rustls::ClientConfig,
    credentials: Arc<Credentials>,
    observer: RequestObserver,
}

impl Transport {
    pub fn new(config: kube::Config, observer: RequestObserver) -> anyhow::Result<Self> {
        let config = Arc::new(config);
        Ok(Self {
            tls: config.rustls_client_config()?,
            credentials: Arc::new(Credentials::load(config.clone())?),
            config,
            observer,
        })
    }

    /// The client's background task runs on the runtime that this is called in.
    pub fn kube_client(&self, protocol: Protocol) -> anyhow::Result<kube::Client> {
        let config = &self.config;
        let observer = ObserverLayer(self.observer.clone());
        if config.proxy_url.is_some() {
            // Only kube's own connector can go through a proxy.
            let builder = ClientBuilder::try_from(kube::Config::clone(config))?;
            return Ok(builder.with_layer(&observer).build());
        }
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(KEEPALIVE)
            .build(self.connector(protocol)?);
        let credentials = self.credentials.clone();
        let send_authenticated = move |request: Request<Body>| {
            let credentials = credentials.clone();
            let service = ServiceBuilder::new()
                .option_layer(credentials.layer().as_deref())
                .map_err(BoxError::from)
                .service(http.clone());
            let response = service.oneshot(request).boxed();
            async move {
                let response = response.await?;
                if response.status() == StatusCode::UNAUTHORIZED {
                    credentials.reload();
                }
                Ok::<_, BoxError>(response)
            }
        };
        let service = ServiceBuilder::new()
            .layer(observer)
            .layer(config.base_uri_layer())
            .layer(config.extra_headers_layer()?)
            .service_fn(send_authenticated);
        Ok(kube::Client::new(service, &config.default_namespace))
    }

    fn connector(&self, protocol: Protocol) -> anyhow::Result<HttpsConnector<HttpConnector>> {
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(self.tls.clone())
            .https_or_http();
        if let Some(name) = &self.config.tls_server_name {
            let resolver = FixedServerNameResolver::new(name.clone().try_into()?);
            builder = builder.with_server_name_resolver(resolver);
        }
        Ok(match protocol {
            Protocol::Http1 => builder.enable_http1().wrap_connector(tcp_connector()),
            Protocol::PreferHttp2 => builder
                .enable_all_versions()
                .wrap_connector(tcp_connector()),
        })
    }
}

/// kube's own connector sets neither `TCP_NODELAY` nor keepalive. With keepalive, a dead peer is found within 30 s.
fn tcp_connector() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(5)));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    tcp
}
