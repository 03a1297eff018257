//! The admission webhook, which marks a pod at birth. It has a thread of its own, so a list never delays it.

mod certificate;
mod review;
mod self_signed;

use crate::metrics::Metrics;
use crate::server::{self, Answer, plain};
use certificate::Certificates;
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use podgroup_config::Settings;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, watch};

/// The API server takes no object above 3 MiB.
const MAX_BODY: usize = 4 << 20;
/// Bodies up to this size are always read. Beyond it they share [`LARGE_BODIES`] bytes between them.
const SMALL_BODY: usize = 64 << 10;
const LARGE_BODIES: usize = 32 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(5);

pub struct Admitter {
    settings: watch::Receiver<Option<Arc<Settings>>>,
    metrics: Arc<Metrics>,
    dry_run: bool,
    large_bodies: Semaphore,
}

/// Handshakes fail until the result has been given a certificate.
pub fn start(
    listener: std::net::TcpListener,
    admitter: Admitter,
) -> anyhow::Result<Arc<Certificates>> {
    let certificates = Arc::new(Certificates::default());
    let tls = rustls::ServerConfig::builder_with_provider(certificate::provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificates.clone());
    let (runtime, admitter) = (
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?,
        Arc::new(admitter),
    );
    let serve = server::serve(listener, Some(Arc::new(tls).into()), move |request| {
        admitter.clone().admit(request)
    });
    std::thread::Builder::new()
        .name("webhook".into())
        .spawn(move || runtime.block_on(serve))?;
    Ok(certificates)
}

type Refusal = (StatusCode, &'static str);

impl Admitter {
    pub fn new(
        settings: watch::Receiver<Option<Arc<Settings>>>,
        metrics: Arc<Metrics>,
        dry_run: bool,
    ) -> Self {
        Self {
            settings,
            metrics,
            dry_run,
            large_bodies: Semaphore::new(LARGE_BODIES),
        }
    }

    async fn admit(self: Arc<Self>, request: Request<Incoming>) -> Answer {
        let late = (StatusCode::REQUEST_TIMEOUT, "the body took more than 5 s");
        let (result, answer) = match tokio::time::timeout(BODY_DEADLINE, self.review(request))
            .await
            .unwrap_or(Err(late))
        {
            Ok(verdict) => {
                let result = if verdict.marks { "marked" } else { "unchanged" };
                (
                    result,
                    server::answer(StatusCode::OK, "application/json", verdict.body),
                )
            }
            Err((status, why)) => ("error", plain(status, why)),
        };
        self.metrics
            .webhook_requests
            .get_or_create(&[("result", result)])
            .inc();
        answer
    }

    async fn review(&self, request: Request<Incoming>) -> Result<review::Verdict, Refusal> {
        if request.uri().path() != "/mutate-pods" || request.method() != Method::POST {
            return Err((
                StatusCode::NOT_FOUND,
                "POST an AdmissionReview to /mutate-pods",
            ));
        }
        let (mut incoming, mut body, mut permits) = (request.into_body(), Vec::new(), Vec::new());
        loop {
            if body.len() as u64 + incoming.size_hint().lower() > MAX_BODY as u64 {
                return Err((
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "the body is larger than 4 MiB",
                ));
            }
            let Some(frame) = incoming.frame().await else {
                break;
            };
            let chunk = frame
                .map_err(|_| (StatusCode::BAD_REQUEST, "the body is cut short"))?
                .into_data()
                .unwrap_or_default();
            if body.len() + chunk.len() > SMALL_BODY {
                let busy = (
                    StatusCode::TOO_MANY_REQUESTS,
                    "too many large bodies at once",
                );
                permits.push(
                    self.large_bodies
                        .try_acquire_many(chunk.len() as u32)
                        .map_err(|_| busy)?,
                );
            }
            body.extend_from_slice(&chunk);
        }
        let settings = self.settings.borrow().clone().ok_or((
            StatusCode::SERVICE_UNAVAILABLE,
            "no valid configuration yet",
        ))?;
        review::answer(&body, &settings, self.dry_run).ok_or((
            StatusCode::BAD_REQUEST,
            "the body is not an AdmissionReview",
        ))
    }
}
