//! Finds the API server, the credentials for it, and the proxy before it.

use anyhow::Context;
use http::{HeaderValue, header};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use kube::config::{KubeConfigOptions, Kubeconfig};
use std::env;
use std::path::PathBuf;

/// Says where the API server is. Whatever is not given is found as kubectl finds it, or else from inside a pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub master: Option<http::Uri>,
}

/// The API server, and the proxy that leads to it.
pub(crate) struct Route {
    pub config: kube::Config,
    pub proxy: Option<Intercept>,
}

impl Connection {
    pub(crate) async fn route(&self) -> anyhow::Result<Route> {
        let (mut config, proxies) = match (self.read_kubeconfig()?, &self.master) {
            (Some(file), _) => self.use_kubeconfig(file).await?,
            (None, Some(master)) => (
                kube::Config::new(master.clone()),
                Matcher::builder().build(),
            ),
            (None, None) => {
                let advice = "no cluster found; pass --kubeconfig, set KUBECONFIG, or run in a pod";
                (
                    kube::Config::incluster().context(advice)?,
                    Matcher::builder().build(),
                )
            }
        };
        if let Some(master) = &self.master {
            config.cluster_url = master.clone();
        }
        config.default_retry = false;
        let user_agent = concat!("podgroup-controller/", env!("CARGO_PKG_VERSION"));
        config
            .headers
            .push((header::USER_AGENT, HeaderValue::from_static(user_agent)));
        Ok(Route {
            proxy: proxies.intercept(&config.cluster_url),
            config,
        })
    }

    fn read_kubeconfig(&self) -> anyhow::Result<Option<Kubeconfig>> {
        if let Some(path) = &self.kubeconfig {
            return Kubeconfig::read_from(path)
                .map(Some)
                .context("cannot read the file given to --kubeconfig");
        }
        // The default kubeconfig is not read, so that its credentials are not sent to another server.
        if self.master.is_some() && self.context.is_none() {
            return Ok(None);
        }
        let paths: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir()
                .map(|home| home.join(".kube/config"))
                .into_iter()
                .collect(),
        };
        // kubectl passes over a file that does not exist.
        let mut merged = Kubeconfig::default();
        for path in paths.iter().filter(|path| path.exists()) {
            merged = merged.merge(Kubeconfig::read_from(path)?)?;
        }
        Ok(Some(merged).filter(|file| self.context.is_some() || file.current_context.is_some()))
    }

    async fn use_kubeconfig(&self, file: Kubeconfig) -> anyhow::Result<(kube::Config, Matcher)> {
        let name = self.context.as_ref().or(file.current_context.as_ref());
        let context = file
            .contexts
            .iter()
            .find(|context| Some(&context.name) == name);
        let cluster = context.and_then(|context| Some(&context.context.as_ref()?.cluster));
        let cluster = file
            .clusters
            .iter()
            .find(|named| Some(&named.name) == cluster);
        let proxies = match cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.as_deref()) {
            None | Some("") => proxies_in_environment(),
            Some(url) => Matcher::builder().all(url).build(),
        };
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let flag = match (&self.kubeconfig, &self.context) {
            (Some(_), _) => "--kubeconfig",
            (None, Some(_)) => "--context",
            (None, None) => "the kubeconfig",
        };
        let config = kube::Config::from_custom_kubeconfig(file, &options).await;
        Ok((
            config.with_context(|| format!("cannot use {flag}"))?,
            proxies,
        ))
    }
}

/// kubectl never sends a loopback address to a proxy from the environment.
fn proxies_in_environment() -> Matcher {
    let variable = |name: &str| {
        let mut values = [name, &name.to_lowercase()]
            .map(env::var)
            .into_iter()
            .flatten();
        values.find(|value| !value.is_empty()).unwrap_or_default()
    };
    Matcher::builder()
        .https(variable("HTTPS_PROXY"))
        .http(variable("HTTP_PROXY"))
        .no(format!(
            "localhost,127.0.0.0/8,::1,{}",
            variable("NO_PROXY")
        ))
        .build()
}
