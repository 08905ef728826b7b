//! One value of `--from`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::http::Address;
use crate::model::ids::NodeName;

/// `PATH` or `NODE=PATH`, where a URL may stand for the path.
#[derive(Clone, Debug)]
pub struct Input {
    pub node: Option<NodeName>,
    /// For a URL, how it is shown.
    pub path: PathBuf,
    pub url: Option<Url>,
}

#[derive(Clone, Debug)]
pub enum Url {
    Valid(Address),
    /// It is no error of the command line, whose message would quote it.
    Mistyped,
}

impl Input {
    pub fn at(path: PathBuf) -> Self {
        Self { node: None, path, url: None }
    }

    fn at_url(node: Option<NodeName>, text: &str) -> Self {
        let address = Address::parse(text);
        let path = address.as_ref().map_or("--from".to_owned(), Address::to_string).into();
        Self { node, path, url: Some(address.map_or(Url::Mistyped, Url::Valid)) }
    }
}

impl FromStr for Input {
    type Err = <NodeName as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if Address::is_meant(text) {
            return Ok(Self::at_url(None, text));
        }
        if let Some((node, url)) = text.split_once('=').filter(|(_, url)| Address::is_meant(url)) {
            let node = node.parse().ok();
            return Ok(Self::at_url(node.clone(), node.map_or("", |_| url)));
        }
        match text
            .split_once('=')
            .filter(|(node, _)| !node.contains('/') && !Path::new(text).exists())
        {
            Some((node, path)) => Ok(Self { node: Some(node.parse()?), ..Self::at(path.into()) }),
            None => Ok(Self::at(text.into())),
        }
    }
}
