//! A scheduler's own words for why a gang waits.

use podgroup_formats::{Format, Refusal};

#[derive(Clone)]
pub struct SchedulerMessage {
    format: &'static dyn Format,
    /// The whole message, on one line.
    pub text: String,
    /// The pod whose condition has the message. Otherwise it is about the group.
    pub pod: Option<String>,
}

impl SchedulerMessage {
    pub fn new(format: &'static dyn Format, text: &str, pod: Option<&str>) -> Self {
        Self {
            format,
            text: text.trim().replace('\n', " "),
            pod: pod.map(Into::into),
        }
    }

    pub fn refusal(&self) -> Refusal<'_> {
        self.format.read_refusal(&self.text)
    }

    pub fn has_cause(&self) -> bool {
        self.refusal() != Refusal::WithoutCause
    }

    /// Ranks the messages of a gang's pods. The best is on the pod that found no node, and is all about that pod.
    pub fn usefulness(&self) -> (bool, bool, usize) {
        let is_only_cause = !matches!(self.refusal(), Refusal::Other(cause) if cause != self.text);
        (self.has_cause(), is_only_cause, self.text.len())
    }

    /// Returns a phrase such as `the scheduler says of the pod web-0: ...`.
    pub fn quote(&self) -> String {
        match &self.pod {
            Some(pod) => format!("the scheduler says of the pod {pod}: {}", self.text),
            None => format!("the scheduler says: {}", self.text),
        }
    }

    /// Returns the part that `list` has room for. Schedulers put it at the end, after counts of pods and nodes.
    pub fn summary(&self) -> &str {
        let mut cause = match self.refusal() {
            Refusal::Other(cause) => cause,
            _ => &self.text,
        };
        cause = cause.split(" preemption:").next().unwrap_or(cause);
        for preamble in [
            "nodes are available: ",
            "nodes are unavailable: ",
            "were found: ",
        ] {
            cause = cause.rsplit(preamble).next().unwrap_or(cause);
        }
        // Where some nodes are ruled out and the others are full, the full ones matter.
        let lack = ["Insufficient ", "didn't have enough resources"]
            .iter()
            .find_map(|words| cause.find(words));
        cause[lack.unwrap_or(0)..].trim_end_matches('.')
    }
}

#[cfg(test)]
mod tests {
    use super::SchedulerMessage;
    use podgroup_formats::{Coscheduling, Format, Kai, Volcano};

    const COUNTS: &str =
        "pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable";
    const CAUSE: &str = "0/3 nodes are unavailable: 3 node(s) didn't match pod affinity rules.";

    #[test]
    fn the_summary_is_the_cause() {
        let with_origin = format!("{COUNTS}. Origin reason is web-1: {CAUSE}");
        for (format, text, expected) in [
            (
                &Volcano as &dyn Format,
                &*with_origin,
                "3 node(s) didn't match pod affinity rules",
            ),
            (
                &Coscheduling,
                "0/2 nodes are available: 2 node(s) had a taint. preemption: 0/2 nodes are available: no",
                "2 node(s) had a taint",
            ),
            (
                &Kai,
                "no nodes with enough resources were found: 1 node(s) had a taint. \n4 node(s) didn't have enough resources: GPUs.",
                "didn't have enough resources: GPUs",
            ),
        ] {
            assert_eq!(
                SchedulerMessage::new(format, text, None).summary(),
                expected
            );
        }
    }

    #[test]
    fn the_pod_that_found_no_node_has_the_best_message() {
        let messages = [
            "Pod a-long-namespace/web-0 can possibly be assigned to a-node-with-a-long-name, once minAvailable is satisfied",
            &format!("{COUNTS}. Origin reason is web-1: {CAUSE}"),
            CAUSE,
        ];
        assert!(
            messages
                .map(|text| SchedulerMessage::new(&Volcano, text, None).usefulness())
                .is_sorted()
        );
    }
}
