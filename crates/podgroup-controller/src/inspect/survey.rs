//! One reading of the cluster: the controller's index, and beside it what the controller ignores.

use super::settings::Chosen;
use podgroup_config::Settings;
use podgroup_formats::object::read_resources;
use podgroup_index::read::format_for;
use podgroup_index::wire::{self, Object};
use podgroup_index::{Encoding, Event, Index, Key, Resource, Source};
use podgroup_rules::record::Phase;
use podgroup_rules::{Format, GroupName, Look, Plan, Resources, Step, Tally, Text};
use podgroup_watch::{Api, Target, advice};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

const PROGRESS_STEP: usize = 2000;

/// Identifies any writer's group.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupId {
    pub namespace: Text,
    pub name: Text,
    pub format: &'static dyn Format,
}

impl GroupId {
    /// `None` for another writer's group.
    pub fn key(&self) -> Option<Key> {
        Some(Key {
            name: GroupName::parse(&self.name)?,
            format: self.format,
            namespace: self.namespace.clone(),
        })
    }
}

/// A group that exists, or that pods name or would get.
#[derive(Default)]
pub struct Seen {
    /// Its JSON, which is far smaller than the parsed tree.
    stored: Option<Box<str>>,
    pub tally: Tally,
    /// Live pods that do not name it yet, or name it while it is missing.
    pub stranded: Vec<String>,
    /// A pod of a scheduler that is not served names it.
    pub used_by_others: bool,
}

impl Seen {
    pub fn object(&self) -> Option<Value> {
        serde_json::from_str(self.stored.as_ref()?).ok()
    }
}

/// What a stored group holds of its queue: Volcano's reservation, or KAI's allocation.
pub fn held_by(group: &Value) -> Resources {
    let allocated = &group["status"]["resourcesStatus"]["allocated"];
    read_resources(if allocated.is_object() {
        allocated
    } else {
        &group["spec"]["minResources"]
    })
}

pub struct Survey {
    index: Index,
    pub groups: BTreeMap<GroupId, Seen>,
    /// The formats whose groups could be listed.
    pub listed_formats: BTreeSet<&'static dyn Format>,
    pub has_all_pods: bool,
    pub settings_from: String,
    pub notes: Vec<String>,
    objects: usize,
}

impl Survey {
    /// Reads what it may of `namespaces`, or of all when that is empty. `each_workload` sees those objects too.
    pub async fn take(
        api: &Api,
        chosen: Chosen,
        namespaces: BTreeSet<Text>,
        each_workload: impl Fn(&Source, &Object),
    ) -> Self {
        let Chosen {
            mut settings,
            from,
            mut notes,
        } = chosen;
        let unserved: Vec<_> = namespaces
            .iter()
            .filter(|name| !settings.covers(name))
            .cloned()
            .collect();
        notes.extend(
            unserved
                .iter()
                .map(|name| format!("the controller does not serve the namespace {name}")),
        );
        if !namespaces.is_empty() {
            settings.namespaces = namespaces;
            settings.exclude_namespaces.extend(unserved);
        }
        let index = Index::new(Arc::new(settings));
        let sources: Vec<_> = index
            .sources()
            .map(|(source, _)| source.clone())
            .enumerate()
            .collect();
        let (groups, listed_formats) = Default::default();
        let survey = RefCell::new(Self {
            index,
            groups,
            listed_formats,
            has_all_pods: true,
            settings_from: from,
            notes,
            objects: 0,
        });
        let read =
            |is_wanted: fn(&Resource) -> bool| {
                let wanted = sources
                    .iter()
                    .filter(move |(_, source)| is_wanted(&source.resource));
                futures::future::join_all(wanted.map(|(position, source)| {
                    read(api, &survey, *position, source, &each_workload)
                }))
            };
        // Groups come first, so that only the names of stranded pods need be kept.
        let groups_then_pods = async {
            read(|resource| matches!(resource, Resource::Groups(_))).await;
            read(|resource| matches!(resource, Resource::Pods(_))).await;
        };
        tokio::join!(
            groups_then_pods,
            read(|resource| matches!(resource, Resource::Workloads(_) | Resource::Namespaces))
        );
        let mut survey = survey.into_inner();
        survey.look_at_other_pods(api).await;
        if survey.objects >= PROGRESS_STEP && std::io::stderr().is_terminal() {
            eprint!("\r\x1b[K");
        }
        survey
    }

    pub fn settings(&self) -> &Settings {
        self.index.settings()
    }

    /// What the controller would decide now. `None` for another writer's group.
    pub fn plan(&mut self, id: &GroupId) -> Option<Plan> {
        let is_used = self.groups.get(id).is_some_and(|seen| seen.used_by_others);
        settled_plan(
            &mut self.index,
            &id.key()?,
            if is_used { Look::Named } else { Look::Unnamed },
        )
    }

    /// Such as `Job/train`.
    pub fn workload_of(&self, id: &GroupId) -> Option<String> {
        let snapshot = self.index.snapshot(&id.key()?, Duration::ZERO)?;
        let subject = podgroup_rules::subject(snapshot.name, snapshot.members, snapshot.stored)?;
        let top = snapshot
            .workload
            .found()
            .and_then(|workload| workload.deployment.as_deref())
            .unwrap_or(subject);
        Some(format!("{}/{}", top.kind, top.name))
    }

    fn note_group(&mut self, format: &'static dyn Format, object: &Object) -> Option<()> {
        let mut group: Value = object.json().ok()?;
        let meta = group.get_mut("metadata")?.as_object_mut()?;
        meta.remove("managedFields");
        let id = GroupId {
            namespace: meta.get("namespace")?.as_str()?.into(),
            name: meta.get("name")?.as_str()?.into(),
            format,
        };
        self.groups.entry(id).or_default().stored = Some(group.to_string().into());
        Some(())
    }

    fn note_pod(&mut self, object: &Object) -> Option<()> {
        let pod: wire::Pod = object.decode().ok()?;
        let (meta, settings) = (&pod.metadata, self.index.settings());
        let format = settings.format_of(&pod.spec.scheduler_name)?;
        let name = match meta.mark(format) {
            Some(name) => name.into(),
            None if pod.phase() != Phase::Live
                || format_for(settings, meta, &pod.spec.scheduler_name).is_err() =>
            {
                return None;
            }
            None => podgroup_index::read::assign(settings, meta)
                .home
                .to_string()
                .into(),
        };
        let seen = self
            .groups
            .entry(GroupId {
                namespace: meta.namespace.as_str().into(),
                name,
                format,
            })
            .or_default();
        seen.tally.add(pod.phase(), pod.is_placed(), 1);
        let is_missing = seen.stored.is_none() && self.listed_formats.contains(&format);
        if pod.phase() == Phase::Live && (is_missing || meta.mark(format).is_none()) {
            seen.stranded.push(meta.name.clone());
        }
        Some(())
    }

    /// Before a group is called empty, the other schedulers' pods must have been seen too.
    async fn look_at_other_pods(&mut self, api: &Api) {
        let idle = self
            .groups
            .iter()
            .filter(|(_, seen)| self.has_all_pods && seen.stored.is_some() && seen.tally.is_idle());
        for namespace in idle
            .map(|(id, _)| id.namespace.clone())
            .collect::<BTreeSet<_>>()
        {
            let pods = Target::new("v1", "pods", Some(&namespace)).encoded_as(Encoding::Metadata);
            let others = self
                .settings()
                .policy
                .scheduler_names
                .iter()
                .fold(pods, |pods, name| pods.field("spec.schedulerName!=", name));
            let listed = api.list(&others, |pod| {
                let Ok(meta) = pod.metadata() else { return };
                for (format, name) in self
                    .listed_formats
                    .iter()
                    .filter_map(|format| Some((*format, meta.mark(*format)?)))
                {
                    let id = GroupId {
                        namespace: namespace.clone(),
                        name: name.into(),
                        format,
                    };
                    self.groups
                        .entry(id)
                        .and_modify(|seen| seen.used_by_others = true);
                }
            });
            if let Err(failure) = listed.await {
                self.has_all_pods = false;
                self.notes.push(format!(
                    "cannot list the other pods of {namespace}: {failure}"
                ));
            }
        }
    }
}

/// The plan once its reads are answered, from an index that has only just been filled.
pub fn settled_plan(index: &mut Index, key: &Key, look: Look) -> Option<Plan> {
    loop {
        let snapshot = podgroup_rules::Snapshot {
            look: Some(look),
            ..index.snapshot(key, Duration::ZERO)?
        };
        let plan = podgroup_rules::plan(&snapshot, &index.settings().policy);
        let Step::Read(reference) = &plan.step else {
            return Some(plan);
        };
        index.learn_workload(key, reference, Err(None)).ok()?;
    }
}

async fn read(
    api: &Api,
    survey: &RefCell<Survey>,
    position: usize,
    source: &Source,
    each_workload: &impl Fn(&Source, &Object),
) {
    let target = Target::of(source, survey.borrow().settings());
    let listed = api.list(&target, |object| {
        let mut survey = survey.borrow_mut();
        match source.resource {
            Resource::Pods(_) => _ = survey.note_pod(&object),
            Resource::Groups(format) => _ = survey.note_group(format, &object),
            _ => each_workload(source, &object),
        }
        if let Err(cause) = survey.index.observe(position, &Event::Listed(object)) {
            survey.notes.push(format!(
                "skipped one of {}, which cannot be read: {cause}",
                source.resource
            ));
        }
        survey.index.take_touched();
        survey.objects += 1;
        if survey.objects.is_multiple_of(PROGRESS_STEP) {
            show_progress(survey.objects);
        }
    });
    let result = listed.await;
    let mut survey = survey.borrow_mut();
    match result {
        Ok(version) => {
            let _ = survey.index.observe(position, &Event::ListEnded(version));
            if let Resource::Groups(format) = source.resource {
                survey.listed_formats.insert(format);
            }
        }
        Err(failure) => {
            survey.has_all_pods &= !matches!(source.resource, Resource::Pods(_));
            let fix = if failure.code == 403 {
                "ask for the right to list them"
            } else {
                advice(&failure)
            };
            survey
                .notes
                .push(format!("cannot list {}: {failure}; {fix}", source.resource));
        }
    }
}

/// One line that is redrawn on a terminal, and a line now and then in a log.
fn show_progress(objects: usize) {
    if std::io::stderr().is_terminal() {
        eprint!("\rRead {objects} objects");
    } else if objects.is_multiple_of(PROGRESS_STEP * 5) {
        eprintln!("Read {objects} objects");
    }
}
