//! Koordinator. It has coscheduling's PodGroup under older names, and two habits of its own:
//! - It treats a group as a gang only until its first start, unless an annotation says otherwise.
//! - It forgets the pods of a group that is deleted.

use crate::coscheduling::{self, CLOSED, Coscheduling, render_flat_group};
use crate::crd::Crd;
use crate::{Format, GroupStatus};
use podgroup_plan::record::{GroupSpec, LabelEdit, PodClass, PodGroup};
use podgroup_plan::{
    Draft, EventNote, FormatInfo, Gang, GangKind, IdleGang, MarkKey, PlanFormat, Rendered,
    Resources, SchedulerKeys, Segments, Text, Usage, keys,
};
use serde_json::Value;

const MATCH_POLICY: &str = "gang.scheduling.koordinator.sh/match-policy";
const ALWAYS_A_GANG: &str = "waiting-and-running";

pub struct Koordinator;

impl PlanFormat for Koordinator {
    fn info(&self) -> &'static FormatInfo {
        &FormatInfo {
            name: "koordinator",
            default_scheduler: "koord-scheduler",
            api_version: "scheduling.sigs.k8s.io/v1alpha1",
            keys: SchedulerKeys {
                mark: MarkKey::Label("pod-group.scheduling.sigs.k8s.io"),
                size: None,
                kinds_sized_in_roles: &[],
            },
            own_gang_keys: &[
                MarkKey::Annotation("gang.scheduling.koordinator.sh/name"),
                MarkKey::Label("pod-group.scheduling.sigs.k8s.io/name"),
            ],
            key_prefixes: &[MATCH_POLICY],
            ..coscheduling::INFO
        }
    }

    fn render(
        &self,
        draft: &Draft<'_>,
        spec: &mut GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> Rendered {
        if draft.gang.kind == GangKind::Outdated {
            return Rendered::default();
        }
        let rendered = render_flat_group(self, draft, spec, notes);
        close_until_pods_rejoin(draft, spec);
        Rendered {
            is_gang_only_once: choose_match_policy(draft, spec) != Some(ALWAYS_A_GANG),
            ..rendered
        }
    }

    fn render_idle(&self, idle: &IdleGang<'_>, spec: &mut GroupSpec) {
        Coscheduling.render_idle(idle, spec);
        // A named gang's next run may be a gang even if its last one was not.
        if idle.is_named || idle.next.is_some_and(needs_match_policy) {
            spec.metadata
                .add_copied_annotation(MATCH_POLICY, ALWAYS_A_GANG);
        }
    }

    fn min_resources(&self, usage: &Usage) -> Resources {
        usage.node_resources()
    }

    fn size_of(&self, stored: &GroupSpec) -> Option<u32> {
        Coscheduling.size_of(stored)
    }

    fn may_relabel(&self, _: &PodClass) -> bool {
        true
    }

    fn relabel(
        &self,
        pod: &PodClass,
        _: Option<&str>,
        _: Option<&Segments>,
        _: &GroupSpec,
        stored: Option<&PodGroup>,
    ) -> Option<LabelEdit> {
        let label = label_for_rejoining(stored?)?;
        (pod.rejoined.as_ref() != Some(&label)).then_some(LabelEdit::Rejoin(label))
    }
}

/// The policy makes Koordinator slow to retry spare pods, so a gang that has any does without it.
fn needs_match_policy(gang: &Gang<'_>) -> bool {
    gang.size.is_gang() && !gang.may_have_spare_pods
}

/// Keeps the group a gang after its first start, and returns the policy that the group will have.
fn choose_match_policy<'a>(draft: &Draft<'a>, spec: &mut GroupSpec) -> Option<&'a str> {
    let stored = draft.stored.map(|stored| &stored.spec.metadata);
    let hand_set = stored.filter(|stored| !stored.lists(keys::COPIED_ANNOTATIONS, MATCH_POLICY));
    if let Some(policy) = hand_set.and_then(|stored| stored.annotation(MATCH_POLICY)) {
        return Some(policy);
    }
    if !needs_match_policy(draft.gang) {
        return None;
    }
    let annotations = &mut spec.metadata.annotations;
    annotations
        .entry(MATCH_POLICY.into())
        .or_insert(ALWAYS_A_GANG.into());
    Some(ALWAYS_A_GANG)
}

/// Koordinator learns of a forgotten pod when the pod changes, and retries a gang only when its size comes within reach.
/// So a repaired group starts closed, then each pod gets a label, and then the size is set.
fn close_until_pods_rejoin(draft: &Draft<'_>, spec: &mut GroupSpec) {
    let closed = draft
        .stored
        .filter(|stored| stored.spec.min_member == CLOSED);
    let awaits_pods = closed.and_then(label_for_rejoining).is_some_and(|label| {
        let mut pods = draft.live_members.iter();
        pods.any(|(pod, _)| pod.rejoined.as_ref() != Some(&label))
    });
    if draft.is_repair || awaits_pods {
        spec.min_member = CLOSED;
        spec.metadata
            .annotations
            .insert(keys::REPAIRED.into(), "true".into());
    }
}

/// Each pod of a repaired group is labelled with the group's UID. The label means nothing, but the change does.
fn label_for_rejoining(group: &PodGroup) -> Option<Text> {
    group
        .annotation(keys::REPAIRED)
        .map(|_| group.uid.to_string().into())
}

impl Format for Koordinator {
    fn crd(&self) -> Crd {
        Crd::new::<coscheduling::Spec>(self.info())
    }

    fn group_status(&self, group: &Value) -> GroupStatus {
        Coscheduling.group_status(group)
    }
}
