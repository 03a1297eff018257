//! Handles the webhook's HTTP requests, within limits on their size and duration.

use crate::review::SubgroupFinder;
use crate::review::{self, ReviewResponse};
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use podgroup_config::Settings;
use podgroup_server::{Response, response, text_response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit, watch};

/// The API server accepts no object above 3 MiB, so a real review always fits.
const MAX_BODY_BYTES: usize = 4 << 20;
/// A body of up to this size is always read.
const SMALL_BODY_BYTES: usize = 64 << 10;
/// All larger bodies together may use this much memory.
const LARGE_BODY_BUDGET_BYTES: usize = 32 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(5);

/// Counts requests by their `result` label.
pub type RequestCounter = Family<[(&'static str, &'static str); 1], Counter>;

pub struct Handler {
    find_subgroup: SubgroupFinder,
    settings: watch::Receiver<Option<Arc<Settings>>>,
    requests: RequestCounter,
    dry_run: bool,
    /// This has one permit for each byte of the budget.
    large_body_budget: Semaphore,
}

/// The reason why a request gets no AdmissionReview as its response.
#[derive(Clone, Copy)]
enum RequestError {
    WrongPath,
    TooSlow,
    TooLarge,
    CutShort,
    OverBudget,
    NoSettings,
    NotAReview,
}

impl RequestError {
    fn into_response(self) -> Response {
        let (status, text) = match self {
            Self::WrongPath => (
                StatusCode::NOT_FOUND,
                "POST an AdmissionReview to /mutate-pods",
            ),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "the body took more than 5 s"),
            Self::TooLarge => (
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is larger than 4 MiB",
            ),
            Self::CutShort => (StatusCode::BAD_REQUEST, "the body is cut short"),
            Self::OverBudget => (
                StatusCode::TOO_MANY_REQUESTS,
                "too many large bodies at once",
            ),
            Self::NoSettings => (
                StatusCode::SERVICE_UNAVAILABLE,
                "no valid configuration yet",
            ),
            Self::NotAReview => (
                StatusCode::BAD_REQUEST,
                "the body is not an AdmissionReview",
            ),
        };
        text_response(status, text)
    }
}

impl Handler {
    pub fn new(
        settings: watch::Receiver<Option<Arc<Settings>>>,
        find_subgroup: SubgroupFinder,
        requests: RequestCounter,
        dry_run: bool,
    ) -> Self {
        Self {
            find_subgroup,
            settings,
            requests,
            dry_run,
            large_body_budget: Semaphore::new(LARGE_BODY_BUDGET_BYTES),
        }
    }

    pub(crate) async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let reviewed = tokio::time::timeout(BODY_DEADLINE, self.review(request)).await;
        let (result, response) = match reviewed.unwrap_or(Err(RequestError::TooSlow)) {
            Ok(review) => {
                let result = if review.marks_pod {
                    "marked"
                } else {
                    "unchanged"
                };
                (
                    result,
                    response(StatusCode::OK, "application/json", review.body),
                )
            }
            Err(error) => ("error", error.into_response()),
        };
        self.requests.get_or_create(&[("result", result)]).inc();
        response
    }

    async fn review(&self, request: Request<Incoming>) -> Result<ReviewResponse, RequestError> {
        if request.uri().path() != "/mutate-pods" || request.method() != Method::POST {
            return Err(RequestError::WrongPath);
        }
        let (body, _permits) = self.read_body(request.into_body()).await?;
        let settings = self
            .settings
            .borrow()
            .clone()
            .ok_or(RequestError::NoSettings)?;
        review::respond(&body, &settings, &self.find_subgroup, self.dry_run)
            .ok_or(RequestError::NotAReview)
    }

    /// Returns the body, and its share of the budget, which has to be kept for as long as the body is.
    async fn read_body(
        &self,
        mut incoming: Incoming,
    ) -> Result<(Vec<u8>, Vec<SemaphorePermit<'_>>), RequestError> {
        let mut body = Vec::new();
        let mut permits = Vec::new();
        loop {
            let announced_bytes = body.len() as u64 + incoming.size_hint().lower();
            if announced_bytes > MAX_BODY_BYTES as u64 {
                return Err(RequestError::TooLarge);
            }
            let Some(frame) = incoming.frame().await else {
                return Ok((body, permits));
            };
            let chunk = frame
                .map_err(|_| RequestError::CutShort)?
                .into_data()
                .unwrap_or_default();
            if body.len() + chunk.len() > SMALL_BODY_BYTES {
                let permit = self.large_body_budget.try_acquire_many(chunk.len() as u32);
                permits.push(permit.map_err(|_| RequestError::OverBudget)?);
            }
            body.extend_from_slice(&chunk);
        }
    }
}
