//! Reads what a verdict needs beyond the cluster snapshot: queues, the groups that hold their quota, and events.
//!
//! Each is read once for all the gangs, and only if some gang needs it.

use super::case::Case;
use crate::stored_group::StoredGroup;
use k8s_openapi::api::core::v1::Event;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use podgroup_client::{Client, with_deadline};
use podgroup_config::Name;
use podgroup_formats::{Format, QueueStatus};
use podgroup_plan::{Resources, Text};
use podgroup_watchers::{PodGroupWatcher, Watcher};
use std::collections::{BTreeMap, BTreeSet};

/// Queues of different schedulers may have the same name.
type QueueId = (&'static dyn Format, Text);

#[derive(Default)]
pub struct Evidence {
    /// A queue that could not be read has no entry.
    pub queues: BTreeMap<QueueId, QueueLookup>,
    pub holders: BTreeMap<QueueId, Vec<QuotaHolder>>,
    /// The messages of the namespace's `WriteRefused` events, from the oldest to the newest.
    pub refusals: Vec<String>,
}

pub enum QueueLookup {
    Found(QueueStatus),
    Missing,
}

/// A group that holds some of a queue's quota.
pub struct QuotaHolder {
    pub uid: String,
    /// This names the group's workload too, because a group's own name means nothing to a reader.
    pub description: String,
    pub charged: Resources,
}

impl Case<'_> {
    pub fn queue_id(&self) -> Option<QueueId> {
        Some((self.id.as_ref()?.format, self.queue()?.clone()))
    }
}

impl Evidence {
    pub async fn gather(
        client: &Client,
        namespace: &str,
        cases: &[Case<'_>],
        notes: &mut Vec<String>,
    ) -> Self {
        let mut evidence = Self::default();
        let mut problems = BTreeSet::new();
        for id in cases
            .iter()
            .filter_map(Case::queue_id)
            .collect::<BTreeSet<_>>()
        {
            problems.extend(evidence.get_queue(client, id).await.err());
        }
        if cases.iter().any(Case::has_stranded_pod) {
            problems.extend(evidence.list_refusals(client, namespace).await.err());
        }
        let waiting = cases
            .iter()
            .filter(|case| case.stored.is_some() && case.has_pending_pod());
        let queues_waited_for: BTreeSet<_> = waiting.filter_map(Case::queue_id).collect();
        for format in queues_waited_for
            .iter()
            .map(|(format, _)| *format)
            .collect::<BTreeSet<_>>()
        {
            problems.extend(
                evidence
                    .list_holders(client, format, &queues_waited_for)
                    .await
                    .err(),
            );
        }
        notes.extend(problems);
        evidence
    }

    pub fn queue_of(&self, case: &Case<'_>) -> Option<&QueueStatus> {
        match self.queues.get(&case.queue_id()?)? {
            QueueLookup::Found(status) => Some(status),
            QueueLookup::Missing => None,
        }
    }

    async fn get_queue(&mut self, client: &Client, (format, name): QueueId) -> Result<(), String> {
        let Some((api_group, version)) = format
            .queue_api_version()
            .and_then(|both| both.split_once('/'))
        else {
            return Ok(());
        };
        // The name comes from a user's annotation. No queue can have an invalid one, and it must not reach a URL.
        if name.parse::<Name>().is_err() {
            self.queues.insert((format, name), QueueLookup::Missing);
            return Ok(());
        }
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(api_group, version, "Queue"));
        let queues = Api::<DynamicObject>::all_with(client.kube(), &resource);
        let lookup = match with_deadline(queues.get(&name)).await {
            Ok(queue) => QueueLookup::Found(format.queue_status(&serde_json::json!(queue))),
            // A 404 names the object if only that is missing, and not if the whole CRD is.
            Err(error)
                if error.is_not_found() && error.message().contains(&format!("\"{name}\"")) =>
            {
                QueueLookup::Missing
            }
            Err(error) if error.is_not_found() => {
                return Err(format!(
                    "the Queue CRD of {api_group}/{version} is not installed, so the queue's state is unknown"
                ));
            }
            Err(error) => {
                return Err(format!(
                    "cannot get queues, so the queue's state is unknown: {error}"
                ));
            }
        };
        self.queues.insert((format, name), lookup);
        Ok(())
    }

    async fn list_refusals(&mut self, client: &Client, namespace: &str) -> Result<(), String> {
        let events = Api::<Event>::namespaced(client.kube(), namespace);
        let listed =
            with_deadline(events.list(&ListParams::default().fields("reason=WriteRefused"))).await;
        let mut refusals = listed
            .map_err(|error| format!("cannot list events, so a refusal would not show: {error}"))?
            .items;
        refusals.sort_by(|a, b| a.last_timestamp.cmp(&b.last_timestamp));
        self.refusals = refusals
            .into_iter()
            .filter_map(|event| event.message)
            .collect();
        Ok(())
    }

    /// A queue is cluster-wide, so the groups of all namespaces are listed.
    async fn list_holders(
        &mut self,
        client: &Client,
        format: &'static dyn Format,
        queues: &BTreeSet<QueueId>,
    ) -> Result<(), String> {
        let all_groups = PodGroupWatcher { format }.collection(None);
        let listed = client.list(&all_groups, |object| {
            let Some(group) = object
                .json()
                .ok()
                .and_then(|object| StoredGroup::new(format, object))
            else {
                return;
            };
            if let Some(queue) = group.spec.queue.clone().map(|name| (format, name))
                && queues.contains(&queue)
                && group.status.admission.holds_quota()
            {
                self.holders
                    .entry(queue)
                    .or_default()
                    .push(QuotaHolder::new(group));
            }
        });
        let result = listed.await.map(|_| ());
        result.map_err(|error| format!("cannot list podgroups in all namespaces, so who holds the queue is unknown: {error}"))
    }
}

impl QuotaHolder {
    pub fn new(group: StoredGroup) -> Self {
        let owner = group
            .owner()
            .map(|owner| format!(" of {owner}"))
            .unwrap_or_default();
        let description = format!(
            "{}/{}{owner}",
            group.metadata.namespace, group.metadata.name
        );
        Self {
            uid: group.metadata.uid,
            description,
            charged: group.status.charged,
        }
    }
}
