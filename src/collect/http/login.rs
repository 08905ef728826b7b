//! The credentials and the certificates for one address.

use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ureq::tls::{Certificate, PemItem, parse_pem};

use super::{Address, Failure};
use crate::model::server::{Server, TokenScheme};
use crate::store;

const LARGEST_FILE: u64 = 1 << 20;
/// So many characters of a secret in a row are hidden, since a message may quote a part of it.
const TELLING: usize = 6;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

pub struct Login {
    /// The header goes only to this address and those below it.
    pub scope: Address,
    pub header: Option<String>,
    pub secrets: Secrets,
    pub roots: Vec<Certificate<'static>>,
}

fn unreadable(path: &Path, cause: io::Error) -> Failure {
    Failure::File { path: path.to_owned(), cause }
}

fn text_in(path: &Path) -> Result<String, Failure> {
    store::open(path, LARGEST_FILE).and_then(store::text_of).map_err(|it| unreadable(path, it))
}

fn secret_in(path: &Path) -> Result<String, Failure> {
    let text = text_in(path)?;
    let secret = text.trim();
    if secret.is_empty() || secret.contains(char::is_control) {
        return Err(unreadable(path, io::Error::other("it must hold one line")));
    }
    Ok(secret.to_owned())
}

fn certificates_in(path: &Path) -> Result<Vec<Certificate<'static>>, Failure> {
    let mut roots = Vec::new();
    for item in parse_pem(text_in(path)?.as_bytes()).map_while(Result::ok) {
        if let PemItem::Certificate(certificate) = item {
            roots.push(certificate);
        }
    }
    if roots.is_empty() {
        return Err(unreadable(path, io::Error::other("it holds no certificate in PEM")));
    }
    Ok(roots)
}

fn system_roots() -> Vec<Certificate<'static>> {
    let found = rustls_native_certs::load_native_certs().certs;
    found.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

impl Login {
    /// Of the entries that cover the address, the one with the longest URL applies. A login in the
    /// address itself outranks it.
    pub fn new(address: &Address, servers: &[Server]) -> Result<Self, Failure> {
        let entries = servers.iter().filter_map(|it| Some((Address::parse(&it.url)?, it)));
        let covering = entries.filter(|(scope, _)| scope.covers(address));
        let none = Server::default();
        let (scope, server) = covering
            .max_by_key(|(scope, _)| scope.to_ask().len())
            .unwrap_or((address.clone(), &none));
        let roots = match &server.ca_file {
            Some(path) => certificates_in(path)?,
            None if address.is_secure() => system_roots(),
            None => Vec::new(),
        };
        let mut login = Self { scope, header: None, secrets: Secrets(address.secrets()), roots };
        if let Some(own) = &address.login {
            let (user, password) = own.split_once(':').unwrap_or((own, ""));
            login.scope = address.clone();
            login.set_password(user, password);
        } else if let Some((user, path)) = server.user.as_ref().zip(server.password_file.as_ref()) {
            login.set_password(user, &secret_in(path)?);
        } else if let Some(path) = &server.token_file {
            let token = secret_in(path)?;
            login.header = Some(match server.token_scheme {
                Some(TokenScheme::Basic) => format!("Basic {token}"),
                Some(TokenScheme::Bearer) | None => format!("Bearer {token}"),
            });
            login.secrets.0.push(token);
        }
        Ok(login)
    }

    fn set_password(&mut self, user: &str, password: &str) {
        let encoded = STANDARD.encode(format!("{user}:{password}"));
        self.header = Some(format!("Basic {encoded}"));
        self.secrets.0.extend([encoded, password.to_owned()]);
    }
}

impl Secrets {
    /// For a message that quotes a server, which may have echoed the request.
    pub fn hidden_in(&self, text: &str) -> String {
        let plain = Vec::from_iter(text.chars());
        let mut shown = plain.clone();
        for secret in self.0.iter().map(|secret| Vec::from_iter(secret.chars())) {
            // A shorter one, such as the 1 of shard=1, would garble every message.
            if secret.len() < TELLING / 2 {
                continue;
            }
            let width = secret.len().min(TELLING);
            for (start, part) in plain.windows(width).enumerate() {
                if secret.windows(width).any(|it| it == part) {
                    shown[start..start + width].fill('*');
                }
            }
        }
        shown.into_iter().collect()
    }
}
