//! Maintains a self-signed certificate, so that the webhook needs no cert-manager and the chart no random values.
//!
//! Every replica does the same work. Each patch requires the resource version that was read, so only one wins.
//! A certificate is served only once the API server trusts it, and the previous one stays trusted until the next renewal.

use crate::key_pair::KeyPair;
use anyhow::Context;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{Patch, PatchParams};
use podgroup_client::{Client, with_deadline};
use podgroup_config::NamespacedName;
use serde_json::json;
use std::time::{Duration, SystemTime};

const DAY: Duration = Duration::from_secs(24 * 3600);
const LIFETIME_DAYS: u32 = 3650;
const RENEW_WITH_DAYS_LEFT: u32 = 365;
const PEM_START: &str = "-----BEGIN";

pub(crate) struct SelfSigned<'a> {
    pub client: &'a Client,
    pub secret: &'a NamespacedName,
    /// The name of the MutatingWebhookConfiguration.
    pub configuration: &'a str,
    pub dry_run: bool,
}

impl SelfSigned<'_> {
    /// Returns a valid key pair that the API server trusts.
    pub async fn ensure(&self) -> anyhow::Result<KeyPair> {
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.kube());
        let configuration = with_deadline(configurations.get(self.configuration)).await?;
        let mut webhooks = configuration.webhooks.unwrap_or_default();
        let pair = self.ensure_secret(&webhooks).await?;

        let certificate = String::from_utf8_lossy(&pair.certificate);
        let mut needs_patch = false;
        for webhook in &mut webhooks {
            needs_patch |= add_to_ca_bundle(webhook, &certificate);
        }
        if needs_patch && !self.dry_run {
            let version = configuration.metadata.resource_version;
            let patch = Patch::Merge(
                json!({"metadata": {"resourceVersion": version}, "webhooks": webhooks}),
            );
            with_deadline(configurations.patch(
                self.configuration,
                &PatchParams::default(),
                &patch,
            ))
            .await?;
        }
        Ok(pair)
    }

    /// Returns the Secret's key pair, after replacing it if it is missing, broken or due for renewal.
    async fn ensure_secret(&self, webhooks: &[MutatingWebhook]) -> anyhow::Result<KeyPair> {
        let secrets = Api::<Secret>::namespaced(self.client.kube(), &self.secret.namespace);
        let secret = with_deadline(secrets.get(&self.secret.name)).await?;
        let mut data = secret.data.unwrap_or_default();
        let stored = KeyPair {
            certificate: data.remove("tls.crt").unwrap_or_default().0,
            key: data.remove("tls.key").unwrap_or_default().0,
        };
        let earliest_good_expiry = jiff::Timestamp::now() + DAY * RENEW_WITH_DAYS_LEFT;
        if stored
            .parse()
            .is_ok_and(|parsed| parsed.expiry > earliest_good_expiry.as_second())
        {
            return Ok(stored);
        }

        let pair = generate(webhooks.iter().filter_map(host_name).collect())?;
        if !self.dry_run {
            let patch = Patch::Merge(json!({
                "metadata": {"resourceVersion": secret.metadata.resource_version},
                "data": {
                    "tls.crt": ByteString(pair.certificate.clone()),
                    "tls.key": ByteString(pair.key.clone()),
                },
            }));
            with_deadline(secrets.patch(&self.secret.name, &PatchParams::default(), &patch))
                .await?;
        }
        Ok(pair)
    }
}

/// Returns whether the bundle lacked the certificate.
/// The previous certificate is kept behind it, because other replicas serve that one for a few more seconds.
fn add_to_ca_bundle(webhook: &mut MutatingWebhook, certificate: &str) -> bool {
    let bundle = &mut webhook.client_config.ca_bundle.get_or_insert_default().0;
    let trusted = String::from_utf8_lossy(bundle);
    if trusted.contains(certificate) {
        return false;
    }
    let previous = trusted
        .split(PEM_START)
        .nth(1)
        .map(|rest| format!("{PEM_START}{rest}"));
    *bundle = format!("{certificate}{}", previous.unwrap_or_default()).into_bytes();
    true
}

/// Returns the name that the API server expects in this webhook's certificate.
fn host_name(webhook: &MutatingWebhook) -> Option<String> {
    if let Some(service) = &webhook.client_config.service {
        return Some(format!("{}.{}.svc", service.name, service.namespace));
    }
    let url: http::Uri = webhook.client_config.url.as_ref()?.parse().ok()?;
    // An IPv6 address has brackets in a URL, but not in a certificate.
    Some(url.host()?.trim_matches(['[', ']']).into())
}

fn generate(mut hosts: Vec<String>) -> anyhow::Result<KeyPair> {
    hosts.dedup();
    hosts
        .first()
        .context("the MutatingWebhookConfiguration has no webhook")?;
    let mut parameters = rcgen::CertificateParams::new(hosts)?;
    parameters
        .distinguished_name
        .push(rcgen::DnType::CommonName, "podgroup-controller");
    let now = SystemTime::now();
    // The API server's clock may be behind ours.
    parameters.not_before = (now - DAY).into();
    parameters.not_after = (now + DAY * LIFETIME_DAYS).into();
    let key = rcgen::KeyPair::generate()?;
    let certificate = parameters.self_signed(&key)?;
    Ok(KeyPair {
        certificate: certificate.pem().into_bytes(),
        key: key.serialize_pem().into_bytes(),
    })
}
