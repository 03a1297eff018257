//! Gives a gang or a sub-group its `topologyConstraint`.

use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use podgroup_plan::{EventNote, EventReason, LevelTerms, TextMap, TopologyFormat};

pub const TOPOLOGY: &str = "kai.scheduler/topology";
pub const REQUIRED: &str = "kai.scheduler/topology-required-placement";
pub const PREFERRED: &str = "kai.scheduler/topology-preferred-placement";

pub const TOPOLOGY_FIELD: FieldPath = FieldPath::nested("topologyConstraint", "topology");
pub const REQUIRED_FIELD: FieldPath =
    FieldPath::nested("topologyConstraint", "requiredTopologyLevel");
pub const PREFERRED_FIELD: FieldPath =
    FieldPath::nested("topologyConstraint", "preferredTopologyLevel");

pub struct TopologyConstraint;

impl TopologyFormat for TopologyConstraint {
    /// A constraint has one Topology, so a preferred level of another Topology than the required one is left out.
    fn of_levels(&self, required: Option<&LevelTerms>, preferred: Option<&LevelTerms>) -> Fields {
        let topology = required
            .or(preferred)
            .and_then(|terms| terms.get("topology"));
        let mut fields = Fields::from_iter(topology.map(|name| (TOPOLOGY_FIELD, name.clone())));
        for (terms, field) in [(required, REQUIRED_FIELD), (preferred, PREFERRED_FIELD)] {
            let of_same_topology = terms.filter(|terms| terms.get("topology") == topology);
            if let Some(level) = of_same_topology.and_then(|terms| terms.get("level")) {
                fields.insert(field, level.clone());
            }
        }
        fields
    }

    fn of_own_keys(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Fields {
        let mut fields = Fields::new();
        for (key, field) in [
            (TOPOLOGY, TOPOLOGY_FIELD),
            (REQUIRED, REQUIRED_FIELD),
            (PREFERRED, PREFERRED_FIELD),
        ] {
            if let Some(value) = annotations.get(key).filter(|value| !value.is_empty()) {
                fields.insert(field, FieldValue::Text(value.clone()));
            }
        }
        if !fields.is_empty() && !fields.contains_key(&TOPOLOGY_FIELD) {
            notes.push(EventReason::TopologyIgnored.note(format!(
            "KAI ignores a topology level without its Topology; add the annotation {TOPOLOGY} beside it"
        )));
        }
        // The name alone asks for nothing. On a pod it only says which Topology the segments use.
        if fields.keys().eq([&TOPOLOGY_FIELD])
            && annotations.contains_key(super::hints::SEGMENT_SIZE)
        {
            fields.clear();
        }
        fields
    }

    /// To KAI's own grouper, a topology on the template of such a role means that role alone.
    fn of_one_role(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Fields {
        self.of_own_keys(annotations, notes)
    }

    /// KAI's own grouper reads these keys from the workload.
    fn choose(&self, on_pods: Option<Fields>, on_workload: Option<Fields>) -> Option<Fields> {
        on_workload.or(on_pods)
    }
}
