//! Accepts only requests that have the session's token and are not cross-site.
//!
//! The token is never a cookie: a browser would also send a cookie with cross-site requests, and to other ports.

use std::io::Write;
use std::path::Path;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::error::ApiError;
use super::state::AppState;
use crate::{Error, secure_fs};

const TOKEN_FILE: &str = "token";
const TOKEN_BYTES: usize = 16;

const SECURITY_HEADERS: [(HeaderName, &str); 5] = [
    (header::CACHE_CONTROL, "no-store"),
    // The document contains the rest of its policy, but browsers accept `frame-ancestors` only in a header.
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// Creates and stores a new token if `directory` contains no valid one.
pub(super) fn load_or_create_token(directory: &Path) -> Result<String, Error> {
    let path = directory.join(TOKEN_FILE);
    let mut file = secure_fs::open_for_append(&path)?;
    let stored = std::fs::read_to_string(&path).map_err(Error::with_path(&path))?;
    if const_hex::decode_to_array::<_, TOKEN_BYTES>(stored.trim()).is_ok() {
        return Ok(stored.trim().to_owned());
    }
    let token = const_hex::encode(rand::random::<[u8; TOKEN_BYTES]>());
    secure_fs::truncate_file(&path, 0).and_then(|()| writeln!(file, "{token}")).map_err(Error::with_path(&path))?;
    Ok(token)
}

pub(super) async fn authorize_request(State(state): State<AppState>, request: Request, next: Next) -> Response {
    // The page's link may be opened from another site, such as a chat. The document at `/` contains no session data.
    let is_page_request = request.method() == Method::GET && request.uri().path() == "/";
    let mut response = if !is_page_request && is_cross_site(request.headers()) {
        ApiError::new(StatusCode::FORBIDDEN, "cross-site requests are not allowed").into_response()
    } else if !extract_token(&request).is_some_and(|token| is_same_token(&token, &state.token)) {
        let message = "the session token is missing or wrong: open the link that slotwise printed when it started";
        ([(header::WWW_AUTHENTICATE, "Bearer")], ApiError::new(StatusCode::UNAUTHORIZED, message)).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS or to loopback, and `Origin` otherwise. Scripts send neither.
fn is_cross_site(headers: &HeaderMap) -> bool {
    let get_header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (get_header("sec-fetch-site"), get_header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != get_header("host")),
        (None, None) => false,
    }
}

fn extract_token(request: &Request) -> Option<String> {
    #[derive(Deserialize)]
    struct TokenQuery {
        token: String,
    }

    let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim().to_owned()),
        _ => Query::<TokenQuery>::try_from_uri(request.uri()).ok().map(|query| query.0.token),
    }
}

/// Compares digests, so that the time does not depend on the length of a matching prefix.
fn is_same_token(actual: &str, expected: &str) -> bool {
    Sha256::digest(actual) == Sha256::digest(expected)
}
