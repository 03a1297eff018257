//! A namespace that belongs to one test, and whose pods use one scheduler.

use crate::objects::{EVENT, JOB, Kind, POD, cpu, group_of, is_live, name, url, with};
use crate::{cluster, eventually, until};
use http::Method;
use podgroup_formats::Format;
use serde_json::{Value, json};

pub struct Space {
    pub name: String,
    pub format: &'static dyn Format,
}

impl Space {
    pub fn new(format: &'static dyn Format) -> Self {
        let space = Self {
            name: format!("test-{:08x}", fastrand::u32(..)),
            format,
        };
        cluster().create(&Kind("v1", "Namespace").named(&space.name, json!({})));
        // On kind, the service account controller may have created it first.
        let _ = cluster()
            .try_create(&space.put_in(Kind("v1", "ServiceAccount").named("default", json!({}))));
        space
    }

    pub fn volcano() -> Self {
        Self::new(&podgroup_formats::Volcano)
    }

    pub fn groups(&self) -> Kind<'static> {
        Kind(self.format.info().api_version, "PodGroup")
    }

    pub fn template(&self, app: &str) -> Value {
        let scheduler = self.format.info().default_scheduler;
        with(
            cpu("100m"),
            json!({"metadata": {"labels": {"app": app}}, "spec": {"schedulerName": scheduler}}),
        )
    }

    pub fn pod(&self, name: &str, rest: Value) -> Value {
        with(POD.named(name, self.template(name)), rest)
    }

    /// Returns a Job, or a workload of any kind that has `spec.replicas`.
    pub fn workload(&self, kind: Kind<'_>, name: &str, count: u64, rest: Value) -> Value {
        let spec = match kind == JOB {
            true => {
                json!({"parallelism": count, "completions": count, "template": {"spec": {"restartPolicy": "Never"}}})
            }
            false => json!({"replicas": count, "selector": {"matchLabels": {"app": name}}}),
        };
        with(
            kind.named(
                name,
                json!({"spec": with(spec, json!({"template": self.template(name)}))}),
            ),
            rest,
        )
    }

    pub fn put_in(&self, object: Value) -> Value {
        with(object, json!({"metadata": {"namespace": self.name}}))
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        cluster().create(&self.put_in(object))
    }

    #[track_caller]
    pub fn submit(&self, kind: Kind<'_>, name: &str, count: u64, rest: Value) -> Value {
        self.create(self.workload(kind, name, count, rest))
    }

    pub fn get(&self, kind: Kind<'_>, name: &str) -> Option<Value> {
        cluster().get(&kind.collection(Some(&self.name)).object_url(name))
    }

    pub fn list(&self, kind: Kind<'_>) -> Vec<Value> {
        cluster().list(kind, Some(&self.name)).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, object: &Value, patch: Value) -> Value {
        cluster().send(Method::PATCH, &url(object), &patch).unwrap()
    }

    pub fn delete(&self, object: &Value) {
        cluster().delete(
            object,
            json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0}),
        );
    }

    /// Gives a pod a node, as a scheduler would.
    #[track_caller]
    pub fn bind(&self, pod: &Value) {
        let binding = Kind("v1", "Binding").named(name(pod), json!({"target": {"name": "node"}}));
        cluster()
            .send(Method::POST, &(url(pod) + "/binding"), &binding)
            .unwrap();
    }

    /// Sets the phase as a kubelet would. It does nothing if the pod is gone.
    pub fn set_phase(&self, pod: &Value, phase: &str) {
        let ready =
            json!({"type": "Ready", "status": if phase == "Running" { "True" } else { "False" }});
        let _ = cluster().send(
            Method::PATCH,
            &(url(pod) + "/status"),
            &json!({"status": {"phase": phase, "conditions": [ready]}}),
        );
    }

    /// Returns the pods of every group that has at least `minMember` live pods.
    pub fn placeable_pods(&self) -> Vec<Value> {
        let pods = self.live_pods();
        let groups = self.list(self.groups());
        let is_full = |group: &&Value| {
            pods.iter()
                .filter(|pod| self.mark(pod) == Some(name(group)))
                .count() as u64
                >= group["spec"]["minMember"].as_u64().unwrap()
        };
        let full: Vec<_> = groups.iter().filter(is_full).map(name).collect();
        pods.iter()
            .filter(|pod| self.mark(pod).is_some_and(|mark| full.contains(&mark)))
            .cloned()
            .collect()
    }

    pub fn mark<'a>(&self, pod: &'a Value) -> Option<&'a str> {
        let mark = self.format.info().keys.mark;
        pod["metadata"][mark.metadata_field()][mark.key()].as_str()
    }

    /// Returns a patch that puts a pod in this group.
    pub fn marked(&self, group: &str) -> Value {
        let mark = self.format.info().keys.mark;
        json!({"metadata": {mark.metadata_field(): {mark.key(): group}}})
    }

    /// Returns a pod's log, which is empty if it has none yet.
    pub fn log_of(&self, pod: &Value) -> String {
        let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(
            cluster().api.kube(),
            &self.name,
        );
        crate::block_on(pods.logs(name(pod), &Default::default())).unwrap_or_default()
    }

    pub fn live_pods(&self) -> Vec<Value> {
        self.list(POD).into_iter().filter(is_live).collect()
    }

    #[track_caller]
    pub fn await_pods(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} pods are live"), || {
            Some(self.live_pods()).filter(|pods| pods.len() == count)
        })
    }

    /// Waits until `count` live pods name the owner's group, and it exists.
    #[track_caller]
    pub fn await_group(&self, owner: &Value, count: usize) -> Value {
        let group = group_of(owner);
        eventually(
            &format!("{count} pods name the group of {}", name(owner)),
            || {
                let members = self
                    .live_pods()
                    .iter()
                    .filter(|pod| self.mark(pod) == Some(&group))
                    .count();
                self.get(self.groups(), &group).filter(|_| members == count)
            },
        )
    }

    /// Waits until the pod names a group that exists.
    #[track_caller]
    pub fn await_group_of_pod(&self, pod: &Value) -> Value {
        eventually(&format!("{} has a group", name(pod)), || {
            self.get(self.groups(), self.mark(&self.get(POD, name(pod))?)?)
        })
    }

    /// Waits until a part of the named group has this value.
    #[track_caller]
    pub fn await_field(&self, group: &str, pointer: &str, value: Value) -> Value {
        let has_it = |group: &Value| *group.pointer(pointer).unwrap_or(&Value::Null) == value;
        eventually(&format!("{pointer} is {value}"), || {
            self.get(self.groups(), group).filter(has_it)
        })
    }

    #[track_caller]
    pub fn await_size(&self, group: &str, size: u64) -> Value {
        self.await_field(group, "/spec/minMember", size.into())
    }

    #[track_caller]
    pub fn await_release(&self, group: &str) {
        until("the group is deleted", || {
            self.get(self.groups(), group).is_none()
        });
    }

    #[track_caller]
    pub fn await_warning(&self, mention: &str) {
        let is_it = |event: &Value| {
            event["type"] == "Warning"
                && event["message"]
                    .as_str()
                    .is_some_and(|text| text.contains(mention))
        };
        until(&format!("a Warning mentions {mention}"), || {
            self.list(EVENT).iter().any(is_it)
        });
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        let _ = cluster().send(
            Method::DELETE,
            &format!("/api/v1/namespaces/{}", self.name),
            &json!({}),
        );
    }
}
