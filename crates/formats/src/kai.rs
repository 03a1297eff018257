//! KAI: the queue, priority and placement hints that its own pod-grouper reads.

use crate::crd::Definition;
use podgroup_rules::record::{Fields, Metadata, Scalar};
use podgroup_rules::{
    Contract, Format, Hints, Mark, Notice, Reason, Resources, Sources, Text, Usage, quoted,
};
use schemars::JsonSchema;

const QUEUE: &str = "kai.scheduler/queue";
const NODE_POOL: &str = "kai.scheduler/node-pool";
const PREEMPTIBILITY: &str = "kai.scheduler/preemptibility";
/// Both a label and a field.
const PRIORITY: &str = "priorityClassName";
const PREEMPTIBILITY_FIELD: &str = "preemptibility";
/// Owners' annotations, and the fields that they set.
const TOPOLOGY: [(&str, &str); 3] = [
    ("kai.scheduler/topology", "topologyConstraint.topology"),
    (
        "kai.scheduler/topology-required-placement",
        "topologyConstraint.requiredTopologyLevel",
    ),
    (
        "kai.scheduler/topology-preferred-placement",
        "topologyConstraint.preferredTopologyLevel",
    ),
];

pub struct Kai;

impl Format for Kai {
    fn contract(&self) -> &'static Contract {
        &Contract {
            name: "kai",
            usual_scheduler: "kai-scheduler",
            api_version: "scheduling.run.ai/v2alpha2",
            mark: Mark::Annotation("pod-group-name"),
            fields: &[
                PRIORITY,
                PREEMPTIBILITY_FIELD,
                TOPOLOGY[0].1,
                TOPOLOGY[1].1,
                TOPOLOGY[2].1,
            ],
            pod_keys: &[QUEUE, NODE_POOL, PREEMPTIBILITY, PRIORITY],
            owner_prefixes: &["kai.scheduler/", PRIORITY],
            size_annotation: Some("kai.scheduler/batch-min-member"),
            smallest_min_member: 1,
            queue_api_version: Some("scheduling.run.ai/v2"),
            fallback_queue: Some("default-queue"),
            reads_deployment: true,
            counts_succeeded: false,
            evicts_small_gangs: true,
            cluster_wide_names: true,
            needs_mark_at_birth: false,
        }
    }

    fn min_resources(&self, _: &Usage) -> Resources {
        Resources::new()
    }

    fn hints(&self, sources: &Sources<'_>, notices: &mut Vec<Notice>) -> Hints {
        let top_down = [
            sources.deployment.map(|(_, metadata)| metadata),
            Some(sources.owner),
            Some(&sources.pod.metadata),
        ];
        let label = |key: &str| -> Option<Text> {
            top_down
                .iter()
                .flatten()
                .filter_map(|each| each.labels.get(key))
                .find(|value| !value.is_empty())
                .cloned()
        };
        let usual_priority = if sources.deployment.is_some() {
            "inference"
        } else {
            "train"
        };
        let priority = label(PRIORITY).or_else(|| sources.pod.priority_class.clone());
        let mut fields = Fields::from([(
            PRIORITY,
            Scalar::Text(priority.unwrap_or_else(|| usual_priority.into())),
        )]);
        match label(PREEMPTIBILITY) {
            Some(value) if matches!(&*value, "preemptible" | "non-preemptible") => {
                fields.insert(PREEMPTIBILITY_FIELD, Scalar::Text(value));
            }
            Some(value) => notices.push(Reason::InvalidHint.because(format!(
                "{PREEMPTIBILITY} is {}, which is ignored; set it to preemptible or non-preemptible",
                quoted(&value)
            ))),
            None => {}
        }
        for (key, field) in TOPOLOGY {
            let value = sources
                .owner
                .annotations
                .get(key)
                .filter(|value| sources.inherit && !value.is_empty());
            fields.extend(value.map(|value| (field, Scalar::Text(value.clone()))));
        }
        let labels = label(NODE_POOL)
            .map(|pool| (NODE_POOL.into(), pool))
            .into_iter()
            .collect();
        let queue = label(QUEUE).map(|queue| (queue, "the kai.scheduler/queue label"));
        Hints {
            fields,
            copied: Metadata {
                labels,
                ..Metadata::default()
            },
            queue,
        }
    }
}

impl crate::Scheduler for Kai {
    fn definition(&self) -> Definition {
        Definition {
            has_status_subresource: true,
            ..Definition::of::<Spec>(self.contract())
        }
    }
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Spec {
    /// No pod is placed until this many can be, and a running gang below it is evicted.
    #[schemars(range(min = 1))]
    min_member: Option<i32>,
    /// The queue whose quota the group uses.
    queue: Option<String>,
    priority_class_name: Option<String>,
    #[schemars(extend("enum" = ["preemptible", "non-preemptible"]))]
    preemptibility: Option<String>,
    topology_constraint: Option<TopologyConstraint>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct TopologyConstraint {
    topology: Option<String>,
    required_topology_level: Option<String>,
    preferred_topology_level: Option<String>,
}
