//! A URL, which is never shown with its user part or its query.

use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

#[derive(Clone, PartialEq)]
pub struct Address {
    /// `scheme://host[:port]`, in lower case and without the scheme's own port.
    origin: String,
    path: String,
    query: String,
    /// `USER:PASSWORD`, decoded.
    pub(super) login: Option<String>,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Address {
    /// Also true for one that is mistyped, which may hold a password all the same.
    pub fn is_meant(text: &str) -> bool {
        let Some((start, rest)) = text.trim().split_once(':') else { return false };
        let is_scheme = !start.is_empty() && start.chars().all(|c| c.is_ascii_alphanumeric());
        let is_http = ["http", "https"].iter().any(|it| start.eq_ignore_ascii_case(it));
        let has_login = !start.contains(['/', '=', ' ']) && rest.contains('@');
        is_http || is_scheme && rest.starts_with("//") || has_login && !Path::new(text).exists()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        let own_port = match scheme.as_str() {
            "http" => ":80",
            "https" => ":443",
            _ => return None,
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, host) = match authority.rsplit_once('@') {
            Some((login, host)) => (Some(decoded(login)), host),
            None => (None, authority),
        };
        // A password with a bare '/' or '#' would pass for a host and a path.
        if rest.split('?').next()?.contains('@') {
            return None;
        }
        let port = host.rsplit_once(':').map(|(_, port)| port).filter(|_| !host.ends_with(']'));
        if host.is_empty() || port.is_some_and(|port| port.parse::<u16>().is_err()) {
            return None;
        }
        let host = host.strip_suffix(own_port).unwrap_or(host).to_ascii_lowercase();
        let rest = rest.split('#').next()?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let origin = format!("{scheme}://{host}");
        let address = Self { origin, path: plain(path), query: query.to_owned(), login };
        address.to_ask().parse::<Uri>().is_ok().then_some(address)
    }

    /// A word of a command line, without the secrets of any URL in it.
    pub fn hidden_in(word: String) -> String {
        let before = word.split(':').next().unwrap_or_default();
        let (start, url) = word.split_at(before.rfind('=').map_or(0, |place| place + 1));
        if !Self::is_meant(url) {
            return word;
        }
        format!("{start}{}", Self::parse(url).map_or("URL".to_owned(), |it| it.to_string()))
    }

    /// Without the login, which goes in a header.
    pub(super) fn to_ask(&self) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        format!("{}{}{mark}{}", self.origin, self.path, self.query)
    }

    pub fn below(&self, path: &str) -> Self {
        Self { path: format!("{}/{path}", self.path.trim_end_matches('/')), ..self.clone() }
    }

    pub(super) fn has_origin_of(&self, other: &Self) -> bool {
        self.origin == other.origin
    }

    pub(super) fn is_secure(&self) -> bool {
        self.origin.starts_with("https")
    }

    /// Whether the other is this one, or lies below it.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let rest = other.path.strip_prefix(self.path.trim_end_matches('/'));
        self.has_origin_of(other) && rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
    }

    pub(super) fn origin(&self) -> &str {
        &self.origin
    }

    /// Where a `Location` header leads.
    pub(super) fn follow(&self, location: &str) -> Option<Self> {
        let (scheme, _) = self.origin.split_once("//")?;
        let (folder, _) = self.path.rsplit_once('/')?;
        Self::parse(&match location.as_bytes() {
            _ if Self::is_meant(location) => location.to_owned(),
            [b'/', b'/', ..] => format!("{scheme}{location}"),
            [b'/', ..] => format!("{}{location}", self.origin),
            [b'?', ..] => format!("{}{}{location}", self.origin, self.path),
            _ => format!("{}{folder}/{location}", self.origin),
        })
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for pair in self.query.split('&') {
            let value = pair.split_once('=').map_or(pair, |(_, value)| value);
            secrets.extend([value.to_owned(), decoded(value)]);
        }
        secrets.extend(self.login.iter().flat_map(|it| it.splitn(2, ':')).map(str::to_owned));
        secrets
    }
}

/// Without `.` and `..`, by which a path could seem to lie below another.
fn plain(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').skip(1) {
        match decoded(part).as_str() {
            "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.path.trim_end_matches('/'))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
