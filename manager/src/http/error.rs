//! The response to a failed request: a status code and `{"error": message}`.

use std::fmt::Display;

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

#[derive(Debug)]
pub(super) struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn from_internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(serde_json::json!({"error": self.message}))).into_response()
    }
}

impl From<crate::Error> for ApiError {
    fn from(error: crate::Error) -> Self {
        Self::from_internal(error)
    }
}

macro_rules! impl_from_rejections {
    ($($rejection:ty),+) => {$(
        impl From<$rejection> for ApiError {
            fn from(rejection: $rejection) -> Self {
                // The outer errors are Axum's generic text. The innermost cause tells the client what to correct.
                let causes = std::iter::successors(Some(&rejection as &dyn std::error::Error), |error| error.source());
                Self::new(rejection.status(), causes.last().map(ToString::to_string).unwrap_or_default())
            }
        }
    )+};
}
impl_from_rejections!(JsonRejection, PathRejection, QueryRejection);
