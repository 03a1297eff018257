//! A certificate that needs no other component, and no randomness in the chart.
//!
//! Every replica does the same, and resource versions settle who wins. A certificate is served only once the API
//! server trusts it, and the one before stays trusted until the next renewal.

use super::certificate::Pair;
use crate::cli::NamespacedName;
use anyhow::Context;
use http::Method;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use podgroup_index::Encoding;
use podgroup_watch::{Api, Target};
use serde_json::json;
use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 3600);
const LIFETIME_DAYS: u32 = 3650;
const RENEW_WITH_DAYS_LEFT: u32 = 365;
const PEM_START: &str = "-----BEGIN";

pub async fn maintain(
    api: &Api,
    secret: &NamespacedName,
    configuration: &str,
    dry_run: bool,
) -> anyhow::Result<Pair> {
    let hooks_url = Target::new(
        "admissionregistration.k8s.io/v1",
        "mutatingwebhookconfigurations",
        None,
    )
    .object(configuration);
    let secret_url = Target::new("v1", "secrets", Some(&secret.namespace)).object(&secret.name);
    let stored_hooks: MutatingWebhookConfiguration =
        api.get(&hooks_url, Encoding::Json).await?.json()?;
    let mut hooks = stored_hooks.webhooks.unwrap_or_default();
    let secret: Secret = api.get(&secret_url, Encoding::Json).await?.json()?;
    let field = |key: &str| {
        secret
            .data
            .as_ref()
            .and_then(|data| data.get(key))
            .map(|bytes| bytes.0.clone())
            .unwrap_or_default()
    };
    let mut pair = Pair {
        certificate: field("tls.crt"),
        key: field("tls.key"),
    };

    let renew_before =
        jiff::Timestamp::now().as_second() + (DAY * RENEW_WITH_DAYS_LEFT).as_secs() as i64;
    if !pair.load().is_ok_and(|(_, expiry)| expiry > renew_before) {
        pair = generate(hooks.iter().filter_map(host).collect())?;
        if !dry_run {
            let data = json!({"tls.crt": ByteString(pair.certificate.clone()), "tls.key": ByteString(pair.key.clone())});
            let patch = json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": data});
            api.write(Method::PATCH, &secret_url, &patch).await?;
        }
    }

    let (ours, mut changed) = (String::from_utf8_lossy(&pair.certificate), false);
    for hook in &mut hooks {
        let bundle = &mut hook.client_config.ca_bundle.get_or_insert_default().0;
        let trusted = String::from_utf8_lossy(bundle);
        if !trusted.contains(&*ours) {
            let previous = trusted
                .split(PEM_START)
                .nth(1)
                .map(|rest| format!("{PEM_START}{rest}"))
                .unwrap_or_default();
            (*bundle, changed) = (format!("{ours}{previous}").into_bytes(), true);
        }
    }
    if changed && !dry_run {
        let patch = json!({"metadata": {"resourceVersion": stored_hooks.metadata.resource_version}, "webhooks": hooks});
        api.write(Method::PATCH, &hooks_url, &patch).await?;
    }
    Ok(pair)
}

/// The name that the API server expects in the certificate.
fn host(hook: &MutatingWebhook) -> Option<String> {
    match (&hook.client_config.service, &hook.client_config.url) {
        (Some(service), _) => Some(format!("{}.{}.svc", service.name, service.namespace)),
        (None, url) => Some(
            url.as_ref()?
                .parse::<http::Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .into(),
        ),
    }
}

fn generate(mut hosts: Vec<String>) -> anyhow::Result<Pair> {
    hosts.dedup();
    hosts
        .first()
        .context("the MutatingWebhookConfiguration has no webhook")?;
    let (mut parameters, key) = (
        rcgen::CertificateParams::new(hosts)?,
        rcgen::KeyPair::generate()?,
    );
    let now = std::time::SystemTime::now();
    parameters
        .distinguished_name
        .push(rcgen::DnType::CommonName, "podgroup-controller");
    (parameters.not_before, parameters.not_after) =
        ((now - DAY).into(), (now + DAY * LIFETIME_DAYS).into());
    Ok(Pair {
        certificate: parameters.self_signed(&key)?.pem().into_bytes(),
        key: key.serialize_pem().into_bytes(),
    })
}
