// A page that has lost its server would go on showing a stale state, with buttons that do nothing.
function returnWhenReachable() {
  const notice = Object.assign(document.createElement("div"), {
    className: "connection-lost",
    role: "alert",
    textContent: "The connection to the server is lost. This page will reload when it is back.",
  })
  notice.style.cssText =
    "inset:0 0 auto;width:auto;margin:0;border:0;padding:14px;text-align:center;background:#8a3b00;color:white"
  // On a narrow page the sidebar is a popover, and only a later popover can lie above it.
  notice.popover = "manual"
  document.body.append(notice)
  notice.showPopover()
  const again = () => setTimeout(attempt, 2000)
  const attempt = () =>
    fetch(location.pathname.replace(/[^/]*$/, "static/js/bokeh.min.js"), {method: "HEAD", cache: "no-store"}).then(
      (reply) => (reply.status < 500 ? location.reload() : again()),
      again,
    )
  again()
}

export function render({model, view}) {
  view.model.document.on_event("connection_lost", returnWhenReachable)

  const showQuery = () => {
    if (model.query !== null) {
      history.replaceState(history.state, "", location.pathname + (model.query ? `?${model.query}` : ""))
    }
  }
  model.on("query", showQuery)
  showQuery()

  model.on("msg:custom", ({filename, text}) => {
    if (filename) {
      const href = URL.createObjectURL(new Blob([text], {type: "text/plain;charset=utf-8"}))
      Object.assign(document.createElement("a"), {href, download: filename}).click()
      setTimeout(() => URL.revokeObjectURL(href), 10000)
    } else {
      // Browsers allow this only on localhost or https. The dialog shows the same text, so a refusal loses nothing.
      navigator.clipboard?.writeText(text).catch(() => {})
    }
  })
  return document.createElement("span")
}
