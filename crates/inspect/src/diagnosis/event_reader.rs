//! Reads the [`Evidence`](super::Evidence) that controllers leave: their events, and our own Lease.

use super::EvidenceReader;
use super::evidence::Leadership;
use crate::scheduler_message::SchedulerMessage;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Event;
use podgroup_formats::Format;
use podgroup_plan::record::Reference;
use podgroup_wire::Collection;

/// A Lease counts as held for this many seconds past its end, because its holder's clock is not ours.
const CLOCK_SKEW: i64 = 60;

impl EvidenceReader<'_> {
    /// The Lease only makes a fix more exact, so one that cannot be read needs no note.
    pub async fn read_lease(&mut self, namespace: Option<&str>, name: &str) {
        let leases = Collection::new("coordination.k8s.io/v1", "leases", namespace)
            .with_field("metadata.name", name);
        let leases: Vec<Lease> = self.list(&leases).await.unwrap_or_default();
        let vacant = leases.first().map(|lease| {
            let namespace = lease.metadata.namespace.as_deref().unwrap_or_default();
            Leadership::Vacant(format!("{namespace}/{name}"))
        });
        let held = leases.iter().find_map(holder_of).map(Leadership::Held);
        self.evidence.leadership = held.or(vacant).unwrap_or_default();
    }

    /// A scheduler may say why it has not admitted a group only in an event, of the type `Normal`.
    pub async fn read_group_events(&mut self, namespace: &str, format: &'static dyn Format) {
        let events = Collection::new("v1", "events", Some(namespace))
            .with_field("involvedObject.kind", podgroup_formats::KIND)
            .with_field("reason", "Unschedulable")
            .with_field("type", "Normal");
        let mut events: Vec<Event> = match self.list(&events).await {
            Ok(events) => events,
            Err(error) => {
                return self.note(format!(
                    "cannot list events, so a refusal would not show: {error}"
                ));
            }
        };
        events.sort_by(|a, b| a.last_timestamp.cmp(&b.last_timestamp));
        for event in events {
            let message = SchedulerMessage::new(format, &event.message.unwrap_or_default(), None);
            self.evidence
                .group_events
                .extend(event.involved_object.uid.map(|uid| (uid, message)));
        }
    }

    pub async fn read_warnings(&mut self, namespace: &str) {
        let warnings =
            Collection::new("v1", "events", Some(namespace)).with_field("type", "Warning");
        let mut events = Vec::new();
        let listed = self.client.list(&warnings, |object| {
            let event = object.json::<Event>().ok();
            events.extend(event.filter(|event| is_refusal(event) || is_failed_create(event)));
        });
        if let Err(error) = listed.await {
            return self.note(format!(
                "cannot list events, so a refusal would not show: {error}"
            ));
        }
        events.sort_by(|a, b| a.last_timestamp.cmp(&b.last_timestamp));
        for event in events {
            let is_refusal = is_refusal(&event);
            let message = event.message.unwrap_or_default();
            if is_refusal {
                self.evidence.refusals.push(message);
                continue;
            }
            let object = event.involved_object;
            let workload = Reference {
                api_version: object.api_version.unwrap_or_default().into(),
                kind: object.kind.unwrap_or_default().into(),
                name: object.name.unwrap_or_default().into(),
                uid: object.uid.as_deref().map(Into::into),
            };
            self.evidence.failed_creates.push((workload, message));
        }
    }
}

fn is_refusal(event: &Event) -> bool {
    event.reason.as_deref() == Some("WriteRefused")
}

/// Kubernetes says `FailedCreate`. Operators have their own words, such as `FailedToCreateWorkerPod`.
fn is_failed_create(event: &Event) -> bool {
    let reason = event.reason.as_deref().unwrap_or_default();
    reason == "FailedCreate"
        || (reason.starts_with("Failed") && reason.contains("Create") && reason.ends_with("Pod"))
}

/// Returns the namespace and the name of the pod that holds the Lease. An identity is that name and a random suffix.
fn holder_of(lease: &Lease) -> Option<String> {
    let spec = lease.spec.as_ref()?;
    let identity = spec
        .holder_identity
        .as_deref()
        .filter(|identity| !identity.is_empty())?;
    let end = spec.renew_time.as_ref()?.0.as_second() + i64::from(spec.lease_duration_seconds?);
    let pod = identity.rsplit_once('_').map_or(identity, |(pod, _)| pod);
    let namespace = lease.metadata.namespace.as_deref()?;
    (jiff::Timestamp::now().as_second() <= end + CLOCK_SKEW).then(|| format!("{namespace}/{pod}"))
}
