//! What the settings say of an HTTP server. Secrets stay in their files.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// The entry applies to this URL and to the paths below it.
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_scheme: Option<TokenScheme>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_file: Option<PathBuf>,
    /// Certificates in PEM, which take the place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenScheme {
    #[serde(alias = "Bearer")]
    Bearer,
    /// UFM takes its token so, unencoded.
    #[serde(alias = "Basic")]
    Basic,
}

/// None of these quotes the entry, which may hold a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadServer {
    #[error("the url of this [[server]] must start with http:// or https://, and name a host")]
    Url,
    #[error(
        "the url of this [[server]] may have no user or query; give a token_file or a password_file"
    )]
    Secret,
    #[error("in this [[server]], user and password_file need each other")]
    HalfALogin,
    #[error("this [[server]] has both a token_file and a password_file")]
    TwoLogins,
}

impl Server {
    pub fn validate(&self) -> Result<(), BadServer> {
        let rest = ["http://", "https://"].iter().find_map(|it| self.url.strip_prefix(it));
        if rest.is_none_or(|rest| rest.is_empty() || rest.starts_with('/') || rest.contains(' ')) {
            Err(BadServer::Url)
        } else if self.url.contains(['@', '?', '#']) {
            Err(BadServer::Secret)
        } else if self.user.is_some() != self.password_file.is_some() {
            Err(BadServer::HalfALogin)
        } else if self.token_file.is_some() && self.password_file.is_some() {
            Err(BadServer::TwoLogins)
        } else {
            Ok(())
        }
    }
}
