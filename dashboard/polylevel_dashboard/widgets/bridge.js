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

// One box serves every term of the glossary, under the pointer, a finger or the keyboard's focus.
function showMeanings() {
  const box = Object.assign(document.createElement("div"), {className: "meaning", role: "tooltip", popover: "manual"})
  box.style.cssText =
    "inset:auto;margin:0;box-sizing:border-box;width:max-content;max-width:min(340px,100vw - 16px);padding:8px 10px;" +
    "border:1px solid #8888;border-radius:5px;background:#1f3a56;color:white;font-size:14px;line-height:1.35;" +
    "pointer-events:none"
  document.body.append(box)
  const follow = (event) => {
    const term = event.composedPath().find((element) => element.classList?.contains("term"))
    box.togglePopover(Boolean(term))
    if (term) {
      box.textContent = term.getAttribute("aria-description")
      const {left, top, bottom} = term.getBoundingClientRect()
      const fitsBelow = bottom + box.offsetHeight + 12 < innerHeight
      box.style.left = `${Math.max(8, Math.min(left, innerWidth - box.offsetWidth - 8))}px`
      box.style.top = `${fitsBelow ? bottom + 6 : top - box.offsetHeight - 6}px`
    }
  }
  // Between two elements of one shadow tree, focusin and pointerover do not reach the document. These do.
  for (const name of ["pointermove", "pointerdown", "keyup"]) {
    document.addEventListener(name, (event) => (event.key === "Escape" ? box.togglePopover(false) : follow(event)))
  }
  document.addEventListener("wheel", () => box.togglePopover(false), {passive: true})
}

export function render({model, view}) {
  view.model.document.on_event("connection_lost", returnWhenReachable)
  showMeanings()

  const narrow = matchMedia("(width < 600px)")
  const fitSidebar = () => (view.root.model.data.sidebar_open = model.has_settings && !narrow.matches)
  narrow.onchange = fitSidebar
  model.on("has_settings", fitSidebar)
  fitSidebar()

  const showBusy = () => (document.body.dataset.work = model.is_busy ? "busy" : "idle")
  model.on("is_busy", showBusy)
  showBusy()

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
