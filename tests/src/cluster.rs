//! A blocking client for any kind of object.

use crate::objects::{Kind, name};
use crate::until;
use http::Method;
use podgroup_client::Connection;
use podgroup_wire::ApiError;
use podgroup_wire::{Collection, Encoding};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::LazyLock;
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    &RUNTIME
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    runtime().block_on(work)
}

/// Returns an administrator's client for the cluster under test.
pub fn cluster() -> &'static Client {
    static CLUSTER: LazyLock<Client> = LazyLock::new(|| {
        let path = std::env::var_os("PODGROUP_TEST_KUBECONFIG");
        Client::at(
            path.expect(
                "this test needs a cluster: run hack/test, or set PODGROUP_TEST_KUBECONFIG",
            )
            .into(),
            None,
        )
    });
    &CLUSTER
}

pub struct Client {
    pub api: podgroup_client::Client,
    pub kubeconfig: PathBuf,
    _file: Option<NamedTempFile>,
}

impl Client {
    fn at(kubeconfig: PathBuf, file: Option<NamedTempFile>) -> Self {
        let connection = Connection {
            kubeconfig: Some(kubeconfig.clone()),
            ..Connection::default()
        };
        Self {
            api: block_on(podgroup_client::Client::new(&connection)).unwrap(),
            kubeconfig,
            _file: file,
        }
    }

    /// Takes a kubeconfig's `cluster` and `user`.
    pub fn new(server: Value, user: Value) -> Self {
        let file = NamedTempFile::new().unwrap();
        let config = json!({
            "current-context": "test", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": server}], "users": [{"name": "test", "user": user}],
        });
        std::fs::write(&file, config.to_string()).unwrap();
        Self::at(file.path().into(), Some(file))
    }

    pub fn as_service_account(&self, namespace: &str, account: &str) -> Self {
        let url = Collection::new("v1", "serviceaccounts", Some(namespace)).object_url(account)
            + "/token";
        let token = self
            .send(
                Method::POST,
                &url,
                &json!({"spec": {"expirationSeconds": 86400}}),
            )
            .unwrap();
        let config = crate::parse_yaml(&std::fs::read(&self.kubeconfig).unwrap()).remove(0);
        let named = |list: &str, name: &Value| {
            config[list]
                .as_array()
                .unwrap()
                .iter()
                .find(|each| each["name"] == *name)
                .unwrap()
        };
        let server = &named(
            "clusters",
            &named("contexts", &config["current-context"])["context"]["cluster"],
        )["cluster"];
        Self::new(server.clone(), json!({"token": token["status"]["token"]}))
    }

    pub fn send(&self, method: Method, url: &str, body: &Value) -> Result<Value, ApiError> {
        block_on(self.api.write(method, url, body)).map(|reply| reply.json().unwrap())
    }

    /// Returns `None` if the object does not exist.
    pub fn get(&self, url: &str) -> Option<Value> {
        match block_on(self.api.get(url, Encoding::Json)) {
            Err(error) if error.is_not_found() => None,
            reply => Some(reply.unwrap().json().unwrap()),
        }
    }

    pub fn list(&self, kind: Kind<'_>, namespace: Option<&str>) -> Result<Vec<Value>, ApiError> {
        let mut items = Vec::new();
        block_on(self.api.list(&kind.collection(namespace), |item| {
            let mut item: Value = item.json().unwrap();
            (item["apiVersion"], item["kind"]) = (kind.0.into(), kind.1.into());
            items.push(item);
        }))?;
        Ok(items)
    }

    pub fn try_create(&self, object: &Value) -> Result<Value, ApiError> {
        self.send(
            Method::POST,
            &Kind::of(object)
                .collection(object["metadata"]["namespace"].as_str())
                .path,
            object,
        )
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).unwrap()
    }

    pub fn delete(&self, object: &Value, options: Value) {
        let result = self.send(Method::DELETE, &crate::objects::url(object), &options);
        assert!(
            result.as_ref().err().is_none_or(ApiError::is_not_found),
            "{}: {result:?}",
            name(object)
        );
    }

    /// Installs a CRD that takes any content, unless the cluster has one for this kind.
    pub fn define(&self, kind: Kind<'_>, scope: &str, other_versions: &[&str]) {
        let (group, version) = kind.0.split_once('/').unwrap();
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = std::iter::once(version).chain(
            other_versions
                .iter()
                .copied()
                .filter(|other| *other != version),
        );
        let versions: Vec<_> = versions
            .map(|name| json!({"name": name, "served": true, "storage": name == version, "schema": schema}))
            .collect();
        let created = self.try_create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{group}", kind.plural()), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind.1, "plural": kind.plural()}, "versions": versions},
        }));
        assert!(
            created.as_ref().err().is_none_or(ApiError::is_conflict),
            "{created:?}"
        );
        until("the CRD is served", || self.list(kind, None).is_ok());
    }
}
