//! The controller as the chart installs it: its arguments, its ConfigMap, and exactly its permissions.

use crate::objects::{Kind, LEASE, with};
use crate::{
    Client, Process, Space, binary, cluster, free_address, in_repository, parse_yaml, until,
};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;

const RELEASE: &str = "podgroup-controller";

pub fn chart() -> PathBuf {
    std::env::var_os("PODGROUP_TEST_CHART")
        .map_or_else(|| in_repository("config/chart"), PathBuf::from)
}

/// Returns the chart's `image` value, if the cluster can run the controller's image.
pub fn image_values() -> Option<Value> {
    let image = std::env::var("PODGROUP_TEST_IMAGE").ok()?;
    let (repository, tag) = image.rsplit_once(':').unwrap();
    Some(json!({"repository": repository, "tag": tag}))
}

/// Runs Helm on the chart. Returns its output, or its error.
pub fn helm(command: &[&str], namespace: &str, values: &Value) -> Result<String, String> {
    helm_with_chart(&chart(), command, namespace, values)
}

pub fn helm_with_chart(
    chart: &Path,
    command: &[&str],
    namespace: &str,
    values: &Value,
) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    let mut helm = Command::new("helm");
    helm.args(command)
        .arg(RELEASE)
        .args(["--namespace", namespace]);
    if !matches!(command[0], "uninstall" | "rollback") {
        helm.arg(chart).arg("--values").arg(file.path());
    }
    helm.env(
        "KUBECONFIG",
        if command[0] == "template" {
            "/dev/null".as_ref()
        } else {
            cluster().kubeconfig.as_os_str()
        },
    );
    let output = helm
        .output()
        .expect("this test needs helm on PATH; hack/test fetches it");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

pub fn render(namespace: &str, values: &Value) -> Vec<Value> {
    parse_yaml(helm(&["template"], namespace, values).unwrap().as_bytes())
}

pub struct Install {
    /// The release's own namespace.
    pub home: Space,
    pub values: Value,
    chart: PathBuf,
    arguments: Vec<String>,
    cluster_scoped: Vec<Value>,
    process: Option<Process>,
    by_helm: bool,
}

impl Install {
    fn new(chart: &Path, space: &Space, values: Value) -> Self {
        let defaults = json!({"namespaces": [space.name], "config": {"schedulerNames": [space.format.info().default_scheduler]}});

        Self {
            home: Space::volcano(),
            values: with(defaults, values),
            chart: chart.into(),
            arguments: Vec::new(),
            cluster_scoped: Vec::new(),
            process: None,
            by_helm: false,
        }
    }

    /// Starts a controller for `space`, and waits until it is ready.
    /// It runs in the cluster if there is an image, and otherwise as a local process.
    pub fn start(space: &Space, values: Value) -> Self {
        if let Some(image) = image_values() {
            return Self::with_helm(&chart(), space, with(json!({"image": image}), values));
        }
        let mut install = Self::prepare(space, values);
        install.process = Some(install.spawn(&[]).ready());
        install
    }

    /// Installs the controller in the cluster, under the `restricted` Pod Security level.
    pub fn with_helm(chart: &Path, space: &Space, values: Value) -> Self {
        let mut install = Self::new(chart, space, with(json!({"replicas": 1}), values));
        let restricted =
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        install.home.patch(
            &Kind("v1", "Namespace").named(&install.home.name, json!({})),
            restricted,
        );
        install.by_helm = true;
        install.upgrade(json!({}));
        install
    }

    pub fn upgrade(&mut self, values: Value) {
        self.values = with(self.values.take(), values);
        helm_with_chart(
            &self.chart,
            &["upgrade", "--install", "--wait", "--timeout=3m"],
            &self.home.name,
            &self.values,
        )
        .unwrap();
    }

    /// Creates the chart's objects except the Deployment. [`Install::spawn`] runs a process in its place.
    pub fn prepare(space: &Space, values: Value) -> Self {
        Self::prepare_from(&chart(), space, values)
    }

    pub fn prepare_from(chart: &Path, space: &Space, values: Value) -> Self {
        let mut install = Self::new(chart, space, values);
        let webhook = free_address();
        let manifests =
            helm_with_chart(chart, &["template"], &install.home.name, &install.values).unwrap();
        for mut object in parse_yaml(manifests.as_bytes()) {
            match object["kind"].as_str().unwrap() {
                "Service" | "PodDisruptionBudget" => continue,
                "Deployment" => {
                    let arguments = object["spec"]["template"]["spec"]["containers"][0]["args"]
                        .as_array()
                        .unwrap();
                    install.arguments = arguments
                        .iter()
                        .map(|each| {
                            each.as_str()
                                .unwrap()
                                .replace("=:9443", &format!("={webhook}"))
                        })
                        .collect();
                    continue;
                }
                _ => {}
            }
            for hook in object
                .get_mut("webhooks")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                hook["clientConfig"] = json!({"url": format!("https://{webhook}/mutate-pods")});
            }
            let created = cluster().create(&object);
            install
                .cluster_scoped
                .extend(Some(created).filter(|object| object["metadata"]["namespace"].is_null()));
        }
        install
    }

    pub fn account(&self) -> Client {
        cluster().as_service_account(&self.home.name, RELEASE)
    }

    pub fn spawn(&self, flags: &[&str]) -> Process {
        self.spawn_through(self.account(), flags)
    }

    pub fn spawn_through(&self, client: Client, flags: &[&str]) -> Process {
        let arguments = self
            .arguments
            .iter()
            .map(String::as_str)
            .chain(flags.iter().copied());
        Process::spawn(Command::new(binary()).args(arguments), client)
    }

    pub fn spawn_binary(&self, program: &Path) -> Process {
        Process::spawn(Command::new(program).args(&self.arguments), self.account())
    }

    pub fn config_map(&self) -> Value {
        self.home.get(Kind("v1", "ConfigMap"), RELEASE).unwrap()
    }

    pub fn config_flag(&self) -> String {
        format!("--config-map={}/{RELEASE}", self.home.name)
    }

    pub fn write_config(&self, text: &str) {
        self.home
            .patch(&self.config_map(), json!({"data": {"config.yaml": text}}));
    }

    /// Changes some keys of the settings that it was installed with.
    pub fn configure(&self, keys: Value) {
        self.write_config(&with(self.values["config"].clone(), keys).to_string());
    }

    /// Waits until the Lease has a holder, and returns it.
    pub fn leader(&self) -> String {
        let holder = || {
            Some(
                self.home.get(LEASE, RELEASE)?["spec"]["holderIdentity"]
                    .as_str()?
                    .to_owned(),
            )
        };
        crate::eventually("the Lease is held", || {
            holder().filter(|holder| !holder.is_empty())
        })
    }

    /// Waits until the API server calls the webhook.
    pub fn await_webhook(&self, space: &Space) {
        let url = crate::objects::POD.collection(Some(&space.name)).path + "?dryRun=All";
        let probe = space.pod(
            "probe",
            crate::objects::annotations(json!({podgroup_plan::keys::GANG: "probe"})),
        );
        let is_marked = |pod: Value| space.mark(&pod).is_some();
        until("pods are marked at birth", || {
            cluster()
                .send(http::Method::POST, &url, &probe)
                .is_ok_and(is_marked)
        });
    }
}

impl Drop for Install {
    fn drop(&mut self) {
        if self.by_helm {
            let _ = helm(&["uninstall"], &self.home.name, &Value::Null);
        }
        for object in &self.cluster_scoped {
            let _ = cluster().send(
                http::Method::DELETE,
                &crate::objects::url(object),
                &json!({}),
            );
        }
    }
}
