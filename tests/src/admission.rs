//! A webhook with its certificate in files, called as the API server would call it.

use crate::{Client, cluster, free_address};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

pub struct Webhook {
    pub address: String,
    folder: tempfile::TempDir,
}

impl Default for Webhook {
    fn default() -> Self {
        Self {
            address: free_address(),
            folder: tempfile::tempdir().unwrap(),
        }
    }
}

impl Webhook {
    /// Writes a new certificate that expires in this year, and returns it.
    pub fn renew(&self, year: i32) -> String {
        let mut parameters = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        parameters.not_after = rcgen::date_time_ymd(year, 1, 1);
        let certificate = parameters.self_signed(&key).unwrap().pem();
        std::fs::write(self.folder.path().join("tls.crt"), &certificate).unwrap();
        std::fs::write(self.folder.path().join("tls.key"), key.serialize_pem()).unwrap();
        certificate
    }

    pub fn certificate(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("tls.crt")).unwrap()
    }

    pub fn flags(&self) -> Vec<String> {
        let file = |flag: &str, name: &str| {
            format!("--{flag}={}", self.folder.path().join(name).display())
        };
        vec![
            format!("--webhook-address={}", self.address),
            file("tls-cert-file", "tls.crt"),
            file("tls-private-key-file", "tls.key"),
        ]
    }

    /// Returns a client that trusts only this certificate.
    pub fn client(&self, certificate: &str) -> Client {
        let server = json!({"server": format!("https://{}", self.address), "certificate-authority-data": STANDARD.encode(certificate)});
        Client::new(server, json!({}))
    }
}

pub fn review(namespace: &str, pod: &Value) -> Value {
    json!({"request": {"uid": "1", "operation": "CREATE", "namespace": namespace, "object": pod}})
}

/// Sends a pod to the webhook, and returns it with the webhook's patch applied.
pub fn admit(client: &Client, namespace: &str, mut pod: Value) -> Value {
    let response = client
        .send(http::Method::POST, "/mutate-pods", &review(namespace, &pod))
        .unwrap()["response"]
        .take();
    assert_eq!(
        (&response["uid"], &response["allowed"]),
        (&json!("1"), &json!(true))
    );
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
    }
    pod
}

/// Registers the webhook for one namespace's pods. Returns the registration, which the caller must delete.
pub fn register(webhook: &Webhook, certificate: &str, namespace: &str) -> Value {
    cluster().create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": namespace},
        "webhooks": [{
            "name": "test.podgroup-controller.internal", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://{}/mutate-pods", webhook.address), "caBundle": STANDARD.encode(certificate)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        }],
    }))
}
