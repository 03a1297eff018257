//! The nodes, and which of them a pod may use. Nothing here does I/O.

use podgroup_formats::{LabelledNode, Requirement, Selector};
use podgroup_plan::{Resources, Text};
use podgroup_wire::node::{self, NodeRequirement, PodConstraints, Taint, Toleration};
use podgroup_wire::text;
use std::collections::BTreeMap;

/// Kubernetes lets a pod onto a cordoned node if it tolerates this taint.
const CORDON: &str = "node.kubernetes.io/unschedulable";

pub struct Node {
    pub name: Text,
    labels: BTreeMap<String, String>,
    /// The taints that keep pods away. A cordon is the first of them.
    taints: Vec<Taint>,
    pub allocatable: Resources,
}

impl From<node::Node> for Node {
    fn from(node: node::Node) -> Self {
        let cordon = node.spec.unschedulable.then(|| Taint {
            key: CORDON.into(),
            value: String::new(),
            effect: "NoSchedule".into(),
        });
        let taints = cordon.into_iter().chain(node.spec.taints);
        let labels = node.metadata.labels.iter();
        let amounts = node.status.allocatable.iter();
        Self {
            name: node.metadata.name.as_str().into(),
            labels: labels
                .map(|label| (text(&label.key).into(), text(&label.value).into()))
                .collect(),
            taints: taints
                .filter(|taint| taint.effect != "PreferNoSchedule")
                .collect(),
            allocatable: amounts
                .filter_map(|amount| {
                    Some((
                        text(&amount.name).into(),
                        text(&amount.quantity.text).parse().ok()?,
                    ))
                })
                .collect(),
        }
    }
}

impl Node {
    pub fn labelled(&self) -> LabelledNode<'_> {
        LabelledNode {
            name: &self.name,
            labels: &self.labels,
        }
    }
}

/// Why a pod may not use a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exclusion<'a> {
    NodeSelector,
    Affinity,
    Cordon,
    Taint(&'a str),
    OutsideTopology,
}

/// What a pod demands of its node, apart from resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeConstraints {
    selector: Selector,
    /// The node has to match one of these, if the pod has a required affinity.
    affinity: Option<Vec<AffinityTerm>>,
    tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct AffinityTerm {
    on_labels: Selector,
    on_name: Selector,
}

impl From<PodConstraints> for NodeConstraints {
    fn from(spec: PodConstraints) -> Self {
        let required = spec
            .affinity
            .and_then(|affinity| affinity.node_affinity?.required);
        let read_term = |term: node::NodeSelectorTerm| AffinityTerm {
            on_labels: selector_of(term.match_expressions),
            on_name: selector_of(term.match_fields),
        };
        Self {
            selector: Selector::of_labels(spec.node_selector),
            affinity: required.map(|required| {
                required
                    .node_selector_terms
                    .into_iter()
                    .map(read_term)
                    .collect()
            }),
            tolerations: spec.tolerations,
        }
    }
}

fn selector_of(requirements: Vec<NodeRequirement>) -> Selector {
    let convert = |NodeRequirement {
                       key,
                       operator,
                       values,
                   }| Requirement {
        key,
        operator,
        values,
    };
    Selector(requirements.into_iter().map(convert).collect())
}

impl NodeConstraints {
    /// Returns the first reason why the pod may not use the node.
    pub fn exclusion_from<'a>(&self, node: &'a Node) -> Option<Exclusion<'a>> {
        let label = |key: &str| node.labels.get(key).map(String::as_str);
        if !self.selector.matches(&label) {
            return Some(Exclusion::NodeSelector);
        }
        let is_met = |term: &AffinityTerm| {
            // Kubernetes defines that an empty term matches no node.
            let is_empty = term.on_labels.0.is_empty() && term.on_name.0.is_empty();
            !is_empty
                && term.on_labels.matches(&label)
                && term.on_name.matches(&|_| Some(&*node.name))
        };
        if self
            .affinity
            .as_ref()
            .is_some_and(|terms| !terms.iter().any(is_met))
        {
            return Some(Exclusion::Affinity);
        }
        let taint = node.taints.iter().find(|taint| !self.tolerates(taint))?;
        Some(if taint.key == CORDON {
            Exclusion::Cordon
        } else {
            Exclusion::Taint(&taint.key)
        })
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| {
            (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && (toleration.operator == "Exists" || toleration.value == taint.value)
        })
    }
}
