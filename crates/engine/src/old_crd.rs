//! Learns from the API server's answers which of a gang's fields the installed CRD cannot store.
//!
//! Reading the CRD itself would need another permission.

use crate::{Action, Engine, Request, Response};
use http::StatusCode;
use podgroup_plan::record::FieldPath;
use podgroup_wire::ApiError;
use serde_json::Value;

impl Engine {
    /// Remembers each field that the API server has dropped from this write, or has called invalid.
    /// Returns whether there is a new one, in which case the next plan does without it.
    pub(crate) fn learn_unsupported_fields(
        &mut self,
        request: &Request,
        result: &Result<Response, ApiError>,
    ) -> bool {
        let (Action::CreateGroup { body, .. } | Action::UpdateGroup { body, .. }) = &request.action
        else {
            return false;
        };
        let format = request.key.format.info();
        let has_field = |group: &Value, path: &FieldPath| {
            let spec = &group["spec"];
            !path.parent.map_or(spec, |parent| &spec[parent])[path.name].is_null()
        };
        let is_unsupported = |path: &FieldPath| match result {
            Ok(Response::Object(stored)) => {
                stored.json().is_ok_and(|stored| !has_field(&stored, path))
            }
            Ok(_) => false,
            // The other fields' values come from users, so an invalid one says nothing about the CRD.
            Err(error) => {
                format.structure_fields.contains(path)
                    && error.status() == Some(StatusCode::UNPROCESSABLE_ENTITY)
                    && error.message().contains(&path.to_string())
            }
        };
        let state = self.key_states.get(&request.key);
        // A running gang may keep such a field, and a second refusal of it is an ordinary failure.
        let is_new =
            |path: &FieldPath| state.is_none_or(|state| !state.unsupported_fields.contains(path));
        let is_news =
            |path: &FieldPath| is_new(path) && has_field(body, path) && is_unsupported(path);
        let Some(path) = format.fields_of_newer_crds().find(is_news) else {
            return false;
        };
        let state = self.key_states.entry(request.key.clone()).or_default();
        state.unsupported_fields.push(path);
        true
    }
}
