//! Finds the API server, and the credentials for it.

use anyhow::Context;
use http::{HeaderValue, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use std::path::PathBuf;

/// Says where the API server is. Whatever is not given is found as kubectl finds it, or else from inside a pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub master: Option<http::Uri>,
}

impl Connection {
    pub(crate) async fn config(&self) -> anyhow::Result<kube::Config> {
        let mut config = self.load_config().await?;
        if let Some(master) = &self.master {
            config.cluster_url = master.clone();
        }
        config.default_retry = false;
        let user_agent = concat!("podgroup-controller/", env!("CARGO_PKG_VERSION"));
        config
            .headers
            .push((header::USER_AGENT, HeaderValue::from_static(user_agent)));
        Ok(config)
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
