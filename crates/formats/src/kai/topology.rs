//! Gives a gang or a sub-group its `topologyConstraint`.

use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use podgroup_plan::{EventNote, EventReason, LevelTerms, TextMap, TopologyFormat};

pub const TOPOLOGY: &str = "kai.scheduler/topology";
pub const REQUIRED: &str = "kai.scheduler/topology-required-placement";
pub const PREFERRED: &str = "kai.scheduler/topology-preferred-placement";
pub const SEGMENT_SIZE: &str = "kai.scheduler/segment-size";
pub const SEGMENT_REQUIRED: &str = "kai.scheduler/segment-topology-required-placement";
pub const SEGMENT_PREFERRED: &str = "kai.scheduler/segment-topology-preferred-placement";
const SEGMENT_KEYS: [&str; 3] = [SEGMENT_SIZE, SEGMENT_REQUIRED, SEGMENT_PREFERRED];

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
        let mut fields = read_keys(&[annotations], [REQUIRED, PREFERRED], notes);
        // The name alone asks for nothing. Beside the keys for segments, it only says which Topology those use.
        if fields.keys().eq([&TOPOLOGY_FIELD])
            && SEGMENT_KEYS
                .iter()
                .any(|key| annotations.contains_key(*key))
        {
            fields.clear();
        }
        fields
    }

    fn segment_keys(&self) -> &'static [&'static str] {
        &SEGMENT_KEYS
    }

    fn of_own_segment_keys(&self, annotations: &[&TextMap], notes: &mut Vec<EventNote>) -> Fields {
        let fields = read_keys(annotations, [SEGMENT_REQUIRED, SEGMENT_PREFERRED], notes);
        let has_name_and_level = fields.contains_key(&TOPOLOGY_FIELD) && fields.len() > 1;
        if has_name_and_level {
            fields
        } else {
            Fields::new()
        }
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

/// Reads the Topology's name, and the required and the preferred level. An earlier map's value wins.
fn read_keys(
    annotations: &[&TextMap],
    [required, preferred]: [&str; 2],
    notes: &mut Vec<EventNote>,
) -> Fields {
    let mut fields = Fields::new();
    for (key, field) in [
        (TOPOLOGY, TOPOLOGY_FIELD),
        (required, REQUIRED_FIELD),
        (preferred, PREFERRED_FIELD),
    ] {
        let mut values = annotations.iter().filter_map(|map| map.get(key));
        if let Some(value) = values.find(|value| !value.is_empty()) {
            fields.insert(field, FieldValue::Text(value.clone()));
        }
    }
    if !fields.is_empty() && !fields.contains_key(&TOPOLOGY_FIELD) {
        notes.push(EventReason::TopologyIgnored.note(format!(
            "KAI ignores a topology level without its Topology; add the annotation {TOPOLOGY} beside it"
        )));
    }
    fields
}
