//! Builds HTTP clients for one API server. They share its credentials, and each has connections of its own.

use crate::connection::Route;
use crate::credentials::Credentials;
use crate::observer::{ObserverLayer, RequestObserver};
use futures::FutureExt;
use http::{Request, StatusCode, Uri};
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// A connection that has been silent for this long is tested.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// A list makes a connection's read buffer grow to this limit. With hyper's default, each would take about 400 KiB.
const READ_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// Each request in flight has a connection of its own. This takes the least CPU.
    Http1,
    /// All requests share one connection, if the server offers HTTP/2.
    PreferHttp2,
}

/// Opens a stream to the API server, directly or through a proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub(crate) struct Transport {
    config: Arc<kube::Config>,
    proxy: Option<Intercept>,
    tls: rustls::ClientConfig,
    credentials: Arc<Credentials>,
    observer: RequestObserver,
}

impl Transport {
    pub fn new(Route { config, proxy }: Route, observer: RequestObserver) -> anyhow::Result<Self> {
        let config = Arc::new(config);
        Ok(Self {
            tls: config.rustls_client_config()?,
            credentials: Arc::new(Credentials::load(config.clone())?),
            config,
            proxy,
            observer,
        })
    }

    /// The client's background task runs on the runtime that this is called in.
    pub fn kube_client(&self, protocol: Protocol) -> anyhow::Result<kube::Client> {
        let config = &self.config;
        let observer = ObserverLayer(self.observer.clone());
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .timer(TokioTimer::new())
            .http1_max_buf_size(READ_BUFFER_BYTES)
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

    fn connector(&self, protocol: Protocol) -> anyhow::Result<HttpsConnector<Dialer>> {
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(self.tls.clone())
            .https_or_http();
        if let Some(name) = &self.config.tls_server_name {
            let resolver = FixedServerNameResolver::new(name.clone().try_into()?);
            builder = builder.with_server_name_resolver(resolver);
        }
        Ok(match protocol {
            Protocol::Http1 => builder.enable_http1().wrap_connector(self.dialer()),
            Protocol::PreferHttp2 => builder.enable_all_versions().wrap_connector(self.dialer()),
        })
    }

    fn dialer(&self) -> Dialer {
        let Some(proxy) = &self.proxy else {
            return Dialer::new(
                tcp_connector()
                    .map_response(MaybeHttpsStream::Http)
                    .map_err(BoxError::from),
            );
        };
        if let Some("socks5" | "socks5h") = proxy.uri().scheme_str() {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp_connector());
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return Dialer::new(
                socks
                    .map_response(MaybeHttpsStream::Http)
                    .map_err(BoxError::from),
            );
        }
        let to_proxy = HttpsConnector::from((tcp_connector(), self.tls.clone()));
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Dialer::new(tunnel.map_err(BoxError::from))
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
