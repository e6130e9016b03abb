//! A connection that is made again when the server has been lost.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::{
    error::{Error, ErrorKind},
    link::{Link, Refusal},
    listing::ToolList,
    place::Settings,
};

pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) tools: Arc<ToolList>,
    /// `None` once the host has closed it.
    link: Mutex<Option<Arc<Link>>>,
}

impl Session {
    /// Only here may the user be asked to sign in. In the middle of a run there may be none.
    pub(crate) async fn open(settings: Settings) -> Result<(Self, Arc<Link>), Error> {
        let tools = Arc::new(ToolList::new(settings.start_timeout));
        let opened = match Link::open(&settings, &tools, None).await {
            #[cfg(feature = "oauth")]
            Err(Refusal::Challenge(challenge))
                if let crate::place::Place::Url(address) = &settings.place
                    && let Some(oauth) = &address.oauth =>
            {
                if let Err(why) =
                    oauth.sign_in(&address.url, &challenge, settings.start_timeout).await
                {
                    let why = format!("signing in failed: {why}");
                    return Err(settings.error(ErrorKind::SignIn, &why));
                }
                Link::open(&settings, &tools, None).await
            }
            opened => opened,
        };
        let link = Arc::new(opened.map_err(|refusal| refused(&settings, refusal))?);
        Ok((Self { settings, tools, link: Mutex::new(Some(link.clone())) }, link))
    }

    /// A link that is alive, as far as anyone knows.
    pub(crate) async fn link(&self) -> Result<Arc<Link>, Error> {
        let mut current = self.link.lock().await;
        let Some(link) = &mut *current else {
            return Err(self.settings.error(ErrorKind::Connection, "it has been closed"));
        };
        if !link.is_alive() {
            let opened = Link::open(&self.settings, &self.tools, Some(link.handshake)).await;
            *link = Arc::new(opened.map_err(|refusal| refused(&self.settings, refusal))?);
        }
        Ok(link.clone())
    }

    pub(crate) async fn close(&self) {
        let link = self.link.lock().await.take();
        if let Some(link) = link {
            link.close().await;
        }
    }
}

fn refused(settings: &Settings, refusal: Refusal) -> Error {
    let why = match refusal {
        #[cfg(feature = "http")]
        Refusal::Challenge(challenge) => {
            format!("it wants credentials, or refuses those that it got. {challenge}")
        }
        Refusal::Handshake(why) | Refusal::Other(why) => why,
    };
    settings.error(ErrorKind::Connection, why.trim_end())
}
