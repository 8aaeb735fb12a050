//! A client for the parts of the RabbitMQ management API that provisioning uses.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use url::Url;

use crate::Error;
use crate::error::{InvalidError, RefusedError, UnavailableError};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

/// A management API client with an administrator's credentials.
pub struct ManagementClient {
    /// The API's URL, without credentials.
    base_url: Url,
    user: String,
    password: String,
    client: ureq::Agent,
}

impl ManagementClient {
    /// If `ca_pem` is set, the server certificate of an `https://` URL must be issued by one of its CAs.
    pub fn new(url: &str, ca_pem: Option<&str>) -> Result<Self, Error> {
        let invalid_url = || Error::Invalid(InvalidError::ManagementUrl);
        let mut base_url = Url::parse(url.trim()).map_err(|_| invalid_url())?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (decode(base_url.username()), decode(base_url.password().ok_or_else(invalid_url)?));
        if !matches!(base_url.scheme(), "http" | "https")
            || base_url.set_username("").and(base_url.set_password(None)).is_err()
        {
            return Err(invalid_url());
        }
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
        let crypto_provider = std::sync::Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto_provider);
        let tls = tls.root_certs(ca_pem.map_or_else(load_system_roots, parse_roots)).build();
        let config = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(REQUEST_TIMEOUT));
        // Proxies and redirects are disabled so that the password is sent only to the host of `base_url`.
        let client = config.proxy(None).max_redirects(0).http_status_as_error(false).build().new_agent();
        Ok(Self { base_url, user, password, client })
    }

    pub fn host(&self) -> &str {
        self.base_url.host_str().unwrap_or_default()
    }

    pub fn password(&self) -> &str {
        &self.password
    }

    /// Returns the resource at `/api/{path}`, or `None` for status 404.
    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>, Error> {
        let body = self.send_request(Method::GET, path, String::new())?;
        let invalid_response =
            |_| Error::Invalid(InvalidError::ManagementResponse { url: self.base_url.clone().into() });
        body.map(|body| serde_json::from_str(&body).map_err(invalid_response)).transpose()
    }

    pub fn put(&self, path: &[&str], body: &Value) -> Result<(), Error> {
        self.send_request(Method::PUT, path, body.to_string())?.map(drop).ok_or_else(|| self.build_not_found_error())
    }

    /// Creates or updates every object in the `definitions` document.
    pub fn import_definitions(&self, definitions: &Value) -> Result<(), Error> {
        self.send_request(Method::POST, &["definitions"], definitions.to_string())?
            .map(drop)
            .ok_or_else(|| self.build_not_found_error())
    }

    /// Publishes the JSON `message` to `exchange` as the administrator, who gets the permission for that.
    pub fn publish_message(&self, vhost: &str, exchange: &str, message: &Value) -> Result<(), Error> {
        self.put(&["permissions", vhost, &self.user], &json!({"configure": ".*", "write": ".*", "read": ".*"}))?;
        let body = json!({
            "routing_key": "", "properties": {"delivery_mode": 2},
            "payload": message.to_string(), "payload_encoding": "string",
        });
        let response = self.send_request(Method::POST, &["exchanges", vhost, exchange, "publish"], body.to_string())?;
        response.map(drop).ok_or_else(|| self.build_not_found_error())
    }

    /// Succeeds also if the resource does not exist.
    pub fn delete(&self, path: &[&str]) -> Result<(), Error> {
        self.send_request(Method::DELETE, path, String::new()).map(drop)
    }

    /// Returns the collection at `/api/{path}`.
    pub fn list<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Vec<T>, Error> {
        self.get(path)?.ok_or_else(|| self.build_not_found_error())
    }

    fn build_not_found_error(&self) -> Error {
        InvalidError::NoManagementApi { url: self.base_url.clone().into() }.into()
    }

    fn send_request(&self, method: Method, path: &[&str], body: String) -> Result<Option<String>, Error> {
        let (base_url, mut url) = (&self.base_url, self.base_url.clone());
        url.path_segments_mut().map_err(|()| self.build_not_found_error())?.pop_if_empty().push("api").extend(path);
        let credentials = BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password));
        let request = Request::builder().method(method).uri(url.as_str());
        let request =
            request.header("authorization", format!("Basic {credentials}")).header("content-type", "application/json");
        let unreachable_error =
            |cause| UnavailableError::Management { url: base_url.clone().into(), cause: Box::new(cause) };
        let mut response =
            self.client.run(request.body(body).map_err(Error::from_local)?).map_err(unreachable_error)?;
        let response_body = response.body_mut().read_to_string().map_err(unreachable_error)?;
        match response.status() {
            status if status.is_success() => Ok(Some(response_body)),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED => {
                Err(RefusedError::ManagementCredentials { url: base_url.clone().into(), user: self.user.clone() }
                    .into())
            }
            status => {
                let reason = serde_json::from_str::<Value>(&response_body).unwrap_or_default()["reason"].take();
                Err(InvalidError::ManagementStatus { url: base_url.clone().into(), status, reason }.into())
            }
        }
    }
}

/// The DER encoding of each certificate in `pem`. Any private key in it is omitted.
pub fn list_certificates(pem: &str) -> Vec<Vec<u8>> {
    parse_certificates(pem).map(|certificate| certificate.der().to_vec()).collect()
}

/// Loads the system's root certificates, which `amqps://` connections also use.
fn load_system_roots() -> RootCerts {
    let certificates = rustls_native_certs::load_native_certs().certs;
    RootCerts::from(certificates.iter().map(|der| Certificate::from_der(der).to_owned()))
}

fn parse_roots(pem: &str) -> RootCerts {
    RootCerts::from(parse_certificates(pem))
}

fn parse_certificates(pem: &str) -> impl Iterator<Item = Certificate<'static>> {
    ureq::tls::parse_pem(pem.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    })
}
