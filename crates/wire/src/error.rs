//! The ways in which a request or its response can fail.

use crate::{DecodeError, Object, json, text};
use bytes::Bytes;
use http::StatusCode;
use prost::Message;
use serde::Deserialize;
use std::fmt;
use std::time::Duration;

const MAX_MESSAGE_CHARACTERS: usize = 600;

/// A request that failed. Except for `Status`, a write may still have taken effect.
#[derive(Clone, Debug)]
pub enum ApiError {
    /// The API server answered with an error.
    Status {
        code: StatusCode,
        message: String,
        /// The value of the `Retry-After` header.
        retry_after: Option<Duration>,
    },
    /// The connection failed, or the request timed out.
    NoResponse(String),
    /// The response could not be decoded.
    InvalidResponse(String),
    /// We gave the request up, because this replica is stopping or no longer leads.
    Cancelled,
}

/// Kubernetes' `Status` object, which describes an error.
#[derive(Message, Deserialize)]
#[serde(default)]
struct Status {
    #[prost(bytes = "bytes", tag = "3")]
    #[serde(deserialize_with = "json::bytes")]
    message: Bytes,
    #[prost(uint32, tag = "6")]
    code: u32,
}

impl ApiError {
    pub fn with_status(code: StatusCode, message: impl Into<String>) -> Self {
        Self::Status {
            code,
            message: message.into(),
            retry_after: None,
        }
    }

    /// Takes an error response. Its body is usually a `Status`, but a proxy may send plain text.
    pub fn from_response(code: StatusCode, body: &Bytes, retry_after: Option<Duration>) -> Self {
        let message = match Object::from_response(body.clone())
            .and_then(|object| object.decode::<Status>())
        {
            Ok(status) => text(&status.message).to_owned(),
            Err(_) => String::from_utf8_lossy(body).trim().to_owned(),
        };
        Self::Status {
            code,
            message,
            retry_after,
        }
    }

    /// Takes the `Status` that a watch sends in an `ERROR` event.
    pub(crate) fn from_watch_error(object: &Object) -> Self {
        let status = object.decode::<Status>().unwrap_or_default();
        Self::from_status_fields(status.code, text(&status.message))
    }

    /// Takes the `code` and `message` of a `Status` object.
    pub fn from_status_fields(code: u32, message: &str) -> Self {
        match u16::try_from(code).map(StatusCode::from_u16) {
            Ok(Ok(code)) => Self::with_status(code, message),
            _ => Self::InvalidResponse(message.into()),
        }
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Status { message, .. }
            | Self::NoResponse(message)
            | Self::InvalidResponse(message) => message,
            Self::Cancelled => "this replica stopped leading",
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.status() == Some(StatusCode::NOT_FOUND)
    }

    /// Returns whether the API server itself says that the object of this name does not exist.
    /// A gateway in front of it answers 404 too, and so does a server that lacks the CRD, but neither names the object.
    pub fn says_is_missing(&self, name: &str) -> bool {
        self.is_not_found() && self.message().ends_with(&format!("\"{name}\" not found"))
    }

    pub fn is_conflict(&self) -> bool {
        self.status() == Some(StatusCode::CONFLICT)
    }

    pub fn is_forbidden(&self) -> bool {
        self.status() == Some(StatusCode::FORBIDDEN)
    }

    pub fn is_too_many_requests(&self) -> bool {
        self.status() == Some(StatusCode::TOO_MANY_REQUESTS)
    }

    /// Returns whether the API server itself has too many requests.
    /// An admission webhook and a disruption budget answer 429 too, and the server says so in the message.
    pub fn is_overload(&self) -> bool {
        self.is_too_many_requests()
            && !self.is_from_admission_webhook()
            && !self.message().contains("disruption budget")
    }

    /// Returns whether an admission webhook denied the request, or could not be called.
    pub fn is_from_admission_webhook(&self) -> bool {
        ["admission webhook", "failed calling webhook"]
            .iter()
            .any(|words| self.message().contains(words))
    }

    /// Returns whether the API server understood the request and refused it, so that it certainly had no effect.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self.status(),
            Some(
                StatusCode::BAD_REQUEST
                    | StatusCode::FORBIDDEN
                    | StatusCode::PAYLOAD_TOO_LARGE
                    | StatusCode::UNPROCESSABLE_ENTITY
            )
        )
    }
}

impl From<DecodeError> for ApiError {
    fn from(error: DecodeError) -> Self {
        Self::InvalidResponse(format!("the response cannot be read: {error}"))
    }
}

/// An admission webhook can put any text in a message, so it is printed short and without control codes.
impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let characters = self.message().chars().take(MAX_MESSAGE_CHARACTERS);
        let message: String = characters
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        match self.status() {
            Some(code) => write!(f, "{message} (HTTP {})", code.as_u16()),
            None => f.write_str(&message),
        }
    }
}

impl std::error::Error for ApiError {}
