//! How the API server answers the engine's requests.

use crate::cluster::{Cluster, GROUPS, PODS, Revision};
use podgroup_engine::{Action, Request, Response};
use podgroup_plan::GroupName;
use podgroup_wire::ApiError;
use serde_json::Value;
use std::rc::Rc;

fn require(object: &Revision, preconditions: &Value) -> Result<(), ApiError> {
    let holds = |field: &str| {
        preconditions[field].is_null() || preconditions[field] == object.value["metadata"][field]
    };
    if holds("uid") && holds("resourceVersion") {
        Ok(())
    } else {
        Err(ApiError::from_status_fields(409, "conflict"))
    }
}

impl Cluster {
    pub fn serve(&mut self, Request { key, action }: &Request) -> Result<Response, ApiError> {
        let found = |object: Option<Rc<Revision>>| {
            object.ok_or_else(|| ApiError::from_status_fields(404, "not found"))
        };
        let group = found(self.get(GROUPS, &key.name.to_string()));
        let object = match action {
            Action::GetWorkload {
                kind, reference, ..
            } => found(
                self.all(&kind.resource)
                    .into_iter()
                    .find(|each| each.value["metadata"]["name"] == *reference.name),
            )?,
            Action::GetGroup { .. } => group?,
            Action::ListPods => {
                let pods = self.all(PODS);
                return Ok(Response::ReferencedGroups(
                    pods.iter()
                        .filter_map(|pod| GroupName::parse(self.mark(&pod.value)?))
                        .collect(),
                ));
            }
            Action::CreateGroup { body, .. } => self
                .create(GROUPS, body.clone())
                .ok_or_else(|| ApiError::from_status_fields(409, "exists"))?,
            Action::UpdateGroup { body, .. } => self.patch(&group?, body)?,
            Action::MarkPod {
                body, name: pod, ..
            } => self.patch(&found(self.get(PODS, pod))?, body)?,
            Action::DeleteGroup { body, .. } => {
                let group = group?;
                require(&group, &body["preconditions"])?;
                self.delete(&group);
                group
            }
        };
        Ok(Response::Object(object.encoded.clone()))
    }

    fn patch(&mut self, object: &Rc<Revision>, patch: &Value) -> Result<Rc<Revision>, ApiError> {
        require(object, &patch["metadata"])?;
        Ok(self.edit(object, |value| json_patch::merge(value, patch)))
    }
}
