//! Cuts the fields that a rule reads out of an object, without decoding the rest.

use crate::Rule;
use crate::paths::Path;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// A rule reads at most this many values of one object.
const MAX_VALUES: usize = 50_000;

/// The labels of the pod template of a CronJob, and of the other kinds.
const TEMPLATE_LABELS: [&str; 2] = [
    "spec.jobTemplate.spec.template.metadata.labels",
    "spec.template.metadata.labels",
];

/// The fields of one object that a rule reads, as JSON text. Equal excerpts give equal results.
pub struct Excerpt(String);

impl Rule {
    pub fn excerpt(&self, object: &RawValue) -> Excerpt {
        let to_path = |path: &&str| path.split('.').map(Into::into).collect();
        let labels: Vec<Path> = TEMPLATE_LABELS
            .iter()
            .filter(|_| self.filters_by_template())
            .map(to_path)
            .collect();
        let read = self.expressions().flat_map(|expression| expression.paths());
        let paths: Vec<&[String]> = read.chain(&labels).map(Vec::as_slice).collect();
        let mut text = String::new();
        copy_paths(object, &paths, &mut text);
        Excerpt(text)
    }

    /// A rule that groups no pods never sees one, so its `matchLabels` apply to the workload's pod template.
    pub fn filters_by_template(&self) -> bool {
        !self.groups_pods() && !self.pods.match_labels.is_empty()
    }
}

impl Excerpt {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// The limit is checked first, because decoding is what takes the time and the memory.
    pub fn decode(&self) -> Result<Value, String> {
        // Every value but the outermost follows one of these. One inside a string only makes the count too high.
        let separators = memchr::memchr3_iter(b',', b'{', b'[', self.as_bytes());
        if separators.count() > MAX_VALUES {
            return Err(format!(
                "the fields that it reads have more than {MAX_VALUES} values; split the object into smaller ones"
            ));
        }
        serde_json::from_str(&self.0).map_err(|cause| cause.to_string())
    }
}

fn copy_paths(value: &RawValue, paths: &[&[String]], text: &mut String) {
    let is_read_whole = paths.iter().any(|path| path.is_empty());
    let fields =
        (!is_read_whole).then(|| serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()));
    let Some(Ok(fields)) = fields else {
        return text.push_str(value.get());
    };
    let mut paths_by_key = BTreeMap::<&str, Vec<&[String]>>::new();
    for (key, rest) in paths.iter().filter_map(|path| path.split_first()) {
        paths_by_key.entry(key).or_default().push(rest);
    }
    text.push('{');
    let present = paths_by_key
        .iter()
        .filter_map(|(key, paths)| Some((*key, fields.get(*key)?, paths)));
    for (position, (key, field, paths)) in present.enumerate() {
        let separator = if position == 0 { "" } else { "," };
        *text += &format!("{separator}{}:", Value::from(key));
        copy_paths(field, paths, text);
    }
    text.push('}');
}
