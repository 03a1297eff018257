//! Volcano: the same group that its own pg-controller makes.

use crate::crd::{Amounts, Definition};
use podgroup_rules::record::{Fields, Metadata, Scalar};
use podgroup_rules::{
    Contract, Format, Hints, Mark, Notice, Reason, Resources, Sources, TextMap, Usage, quoted,
};
use schemars::JsonSchema;

const PREFIX: &str = "volcano.sh/";
const PREEMPTABLE: &str = "volcano.sh/preemptable";
const COOLDOWN: &str = "volcano.sh/cooldown-time";
const REVOCABLE_ZONE: &str = "volcano.sh/revocable-zone";
const MIN_AVAILABLE: &str = "volcano.sh/jdb-min-available";
const MAX_UNAVAILABLE: &str = "volcano.sh/jdb-max-unavailable";
const MODE: &str = "volcano.sh/network-topology-mode";
const TIER: &str = "volcano.sh/network-topology-highest-tier";
const WRITTEN_BY_SCHEDULER: [&str; 2] = [
    "volcano.sh/job-allocated-hypernode",
    "volcano.sh/forward-cluster",
];

const PRIORITY_FIELD: &str = "priorityClassName";
const MODE_FIELD: &str = "networkTopology.mode";
const TIER_FIELD: &str = "networkTopology.highestTierAllowed";

pub struct Volcano;

impl Format for Volcano {
    fn contract(&self) -> &'static Contract {
        &Contract {
            name: "volcano",
            usual_scheduler: "volcano",
            api_version: "scheduling.volcano.sh/v1beta1",
            mark: Mark::Annotation("scheduling.k8s.io/group-name"),
            fields: &[PRIORITY_FIELD, MODE_FIELD, TIER_FIELD],
            pod_keys: &[
                PREEMPTABLE,
                COOLDOWN,
                REVOCABLE_ZONE,
                MIN_AVAILABLE,
                MAX_UNAVAILABLE,
                MODE,
                TIER,
            ],
            owner_prefixes: &[PREFIX],
            size_annotation: None,
            smallest_min_member: 0,
            queue_api_version: Some("scheduling.volcano.sh/v1beta1"),
            fallback_queue: None,
            reads_deployment: false,
            counts_succeeded: true,
            evicts_small_gangs: false,
            cluster_wide_names: false,
            needs_mark_at_birth: false,
        }
    }

    fn min_resources(&self, usage: &Usage) -> Resources {
        usage.quota_resources()
    }

    fn hints(&self, sources: &Sources<'_>, notices: &mut Vec<Notice>) -> Hints {
        let pod = &sources.pod.metadata;
        let mut annotations = sources.owner.annotations.clone();
        annotations.retain(|key, _| {
            sources.inherit && key.starts_with(PREFIX) && !WRITTEN_BY_SCHEDULER.contains(&&**key)
        });
        let budget = if pod.annotations.contains_key(MIN_AVAILABLE) {
            MIN_AVAILABLE
        } else {
            MAX_UNAVAILABLE
        };
        annotations.extend(pick(
            &pod.annotations,
            &[PREEMPTABLE, COOLDOWN, REVOCABLE_ZONE, budget],
        ));
        let mut fields = topology(&pod.annotations, notices);
        fields.extend(
            sources
                .pod
                .priority_class
                .clone()
                .map(|class| (PRIORITY_FIELD, Scalar::Text(class))),
        );
        Hints {
            fields,
            copied: Metadata {
                labels: pick(&pod.labels, &[PREEMPTABLE, COOLDOWN]),
                annotations,
            },
            queue: None,
        }
    }
}

fn pick(from: &TextMap, keys: &[&str]) -> TextMap {
    keys.iter()
        .filter_map(|key| from.get_key_value(*key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn topology(annotations: &TextMap, notices: &mut Vec<Notice>) -> Fields {
    let (mode, tier) = (annotations.get(MODE), annotations.get(TIER));
    if mode.is_none() && tier.is_none() {
        return Fields::new();
    }
    let mut drop_hint = |key: &str, text: &str, fix: &str| {
        notices.push(Reason::InvalidHint.because(format!(
            "{key} is {}, which is ignored; set it to {fix}",
            quoted(text)
        )));
    };
    let is_soft = mode.is_some_and(|mode| mode.eq_ignore_ascii_case("soft"));
    if let Some(text) = mode.filter(|mode| !is_soft && !mode.eq_ignore_ascii_case("hard")) {
        drop_hint(MODE, text, "soft, or to hard, which applies now");
    }
    let mut fields = Fields::from([(
        MODE_FIELD,
        Scalar::Text(if is_soft { "soft" } else { "hard" }.into()),
    )]);
    if let Some(text) = tier {
        match text.parse::<i32>() {
            Ok(tier @ 0..) => drop(fields.insert(TIER_FIELD, Scalar::Number(tier.into()))),
            _ => drop_hint(TIER, text, "a whole number, 0 or more"),
        }
    }
    fields
}

impl crate::Scheduler for Volcano {
    fn definition(&self) -> Definition {
        Definition::of::<Spec>(self.contract())
    }
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Spec {
    /// No pod is placed until this many can be.
    #[schemars(range(min = 0))]
    min_member: Option<i32>,
    /// What the queue must have free before the group is admitted.
    min_resources: Option<Amounts>,
    /// The queue whose quota the group uses.
    #[schemars(length(max = 253), extend("default" = "default"))]
    #[schemars(regex(
        pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
    ))]
    queue: Option<String>,
    #[schemars(length(max = 253))]
    priority_class_name: Option<String>,
    network_topology: Option<NetworkTopology>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct NetworkTopology {
    #[schemars(extend("enum" = ["hard", "soft"], "default" = "hard"))]
    mode: Option<String>,
    #[schemars(range(min = 0))]
    highest_tier_allowed: Option<i32>,
}
