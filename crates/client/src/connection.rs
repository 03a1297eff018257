//! Finds the API server and connects to it.

use crate::observer::{ObserverLayer, RequestObserver};
use anyhow::Context;
use http::{HeaderValue, header};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{ClientBuilder, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use std::path::PathBuf;
use std::time::Duration;

/// Says where the API server is. Whatever is not given is found as kubectl finds it, or else from inside a pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub master: Option<http::Uri>,
}

impl Connection {
    pub(crate) async fn kube_client(
        &self,
        observer: RequestObserver,
    ) -> anyhow::Result<kube::Client> {
        let mut config = self.load_config().await?;
        if let Some(master) = &self.master {
            config.cluster_url = master.clone();
        }
        config.default_retry = false;
        let user_agent = concat!("podgroup-controller/", env!("CARGO_PKG_VERSION"));
        config
            .headers
            .push((header::USER_AGENT, HeaderValue::from_static(user_agent)));

        let observer = ObserverLayer(observer);
        if config.proxy_url.is_some() {
            // Only kube's own connector can go through a proxy.
            return Ok(ClientBuilder::try_from(config)?
                .with_layer(&observer)
                .build());
        }
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(config.rustls_https_connector_with_connector(tcp_connector())?);
        let service = tower::ServiceBuilder::new()
            .layer(observer)
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_err(tower::BoxError::from)
            .service(http);
        Ok(kube::Client::new(service, config.default_namespace))
    }

    async fn load_config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        if let Some(path) = &self.kubeconfig {
            let file = Kubeconfig::read_from(path)
                .context("cannot read the file given to --kubeconfig")?;
            return kube::Config::from_custom_kubeconfig(file, &options)
                .await
                .context("cannot use --kubeconfig");
        }
        if self.context.is_some() {
            return kube::Config::from_kubeconfig(&options)
                .await
                .context("cannot use --context");
        }
        if let Some(master) = &self.master {
            // The default kubeconfig is not read, so that its credentials are not sent to another server.
            return Ok(kube::Config::new(master.clone()));
        }
        kube::Config::infer().await.map_err(|error| {
            anyhow::anyhow!(
                "no cluster found; pass --kubeconfig, set KUBECONFIG, or run in a pod ({error})"
            )
        })
    }
}

/// kube's own connector sets neither `TCP_NODELAY` nor keepalive. With keepalive, a dead peer is found within 30 s.
fn tcp_connector() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(5)));
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    tcp
}
