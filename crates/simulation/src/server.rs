//! How the API server answers the engine's requests.

use crate::cluster::{Cluster, GROUPS, PODS, Revision};
use podgroup_engine::{Failure, Op, Reply, Request};
use podgroup_rules::GroupName;
use serde_json::Value;
use std::rc::Rc;

fn require(object: &Revision, preconditions: &Value) -> Result<(), Failure> {
    let holds = |field: &str| {
        preconditions[field].is_null() || preconditions[field] == object.value["metadata"][field]
    };
    if holds("uid") && holds("resourceVersion") {
        Ok(())
    } else {
        Err(Failure::new(409, "conflict"))
    }
}

impl Cluster {
    pub fn serve(&mut self, Request { key, op }: &Request) -> Result<Reply, Failure> {
        let found =
            |object: Option<Rc<Revision>>| object.ok_or_else(|| Failure::new(404, "not found"));
        let group = found(self.get(GROUPS, &key.name.to_string()));
        let object = match op {
            Op::ReadWorkload {
                kind, reference, ..
            } => found(
                self.all(&kind.resource)
                    .into_iter()
                    .find(|each| each.value["metadata"]["name"] == *reference.name),
            )?,
            Op::ReadGroup { .. } => group?,
            Op::Look => {
                let pods = self.all(PODS);
                return Ok(Reply::Named(
                    pods.iter()
                        .filter_map(|pod| GroupName::parse(self.mark(&pod.value)?))
                        .collect(),
                ));
            }
            Op::Create { body, .. } => self
                .create(GROUPS, body.clone())
                .ok_or_else(|| Failure::new(409, "exists"))?,
            Op::Update { body, .. } => self.patch(&group?, body)?,
            Op::Mark { body, pod, .. } => self.patch(&found(self.get(PODS, pod))?, body)?,
            Op::Delete { body, .. } => {
                let group = group?;
                require(&group, &body["preconditions"])?;
                self.delete(&group);
                group
            }
        };
        Ok(Reply::Object(object.encoded.clone()))
    }

    fn patch(&mut self, object: &Rc<Revision>, patch: &Value) -> Result<Rc<Revision>, Failure> {
        require(object, &patch["metadata"])?;
        Ok(self.edit(object, |value| json_patch::merge(value, patch)))
    }
}
