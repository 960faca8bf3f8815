export function render({model}) {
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
