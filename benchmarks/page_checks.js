// What is amiss on the open page, as a list of sentences.
() => {
  const faults = []
  const elements = []
  const collect = (root) => {
    for (const element of root.querySelectorAll("*")) {
      if (element.checkVisibility({visibilityProperty: true, opacityProperty: true})) elements.push(element)
      if (element.shadowRoot) collect(element.shadowRoot)
    }
  }
  collect(document)

  // Each line of text, each plot and each control, with the component that it belongs to.
  const pieces = []
  for (const element of elements) {
    const owner = element.getRootNode()
    if (element.matches("legend, legend *, style, title")) continue
    if (element.matches(".bk-Figure, svg[role=img], button, select, .MuiSlider-rail, .MuiOutlinedInput-root")) {
      pieces.push({owner, name: element.ariaLabel || element.innerText || element.localName, box: element.getBoundingClientRect()})
    }
    for (const node of element.childNodes) {
      if (node.nodeType === Node.TEXT_NODE && node.data.trim()) {
        const range = document.createRange()
        range.selectNodeContents(node)
        pieces.push(...[...range.getClientRects()].map((box) => ({owner, name: node.data.slice(0, 30), box})))
      }
    }
    const cuts = getComputedStyle(element).overflowX !== "visible" && !element.matches("input, .bk-layer, .bk-CartesianFrame")
    if (cuts && element.clientWidth > 1 && element.scrollWidth > element.clientWidth + 2) {
      faults.push(`${element.innerText?.slice(0, 30) || element.className} is clipped, or scrolls sideways`)
    }
  }
  pieces.forEach((one, place) => {
    if (one.box.width && (one.box.left < -1 || one.box.right > innerWidth + 1)) faults.push(`${one.name} is off the screen`)
    for (const other of pieces.slice(0, place)) {
      const across = Math.min(one.box.right, other.box.right) - Math.max(one.box.left, other.box.left)
      const down = Math.min(one.box.bottom, other.box.bottom) - Math.max(one.box.top, other.box.top)
      if (one.owner !== other.owner && across > 3 && down > 3) faults.push(`${one.name} overlaps ${other.name}`)
    }
  })

  for (const {el, model, frame} of Bokeh.index.query((view) => view.model.type === "Figure")) {
    if (!el.checkVisibility({visibilityProperty: true})) continue
    const numbers = (column) => Array.from(column).flatMap((item) => (typeof item === "object" ? numbers(item) : [item]))
    const isDrawn = ({data_source}) => Object.values(data_source.data).some((column) => numbers(column).some(Number.isFinite))
    if (!model.renderers.some(isDrawn)) faults.push(`${el.ariaLabel} is empty`)
    if (Math.min(frame.bbox.width, frame.bbox.height) < 70) faults.push(`${el.ariaLabel} is only ${frame.bbox.width} wide`)
    if (!el.ariaLabel) faults.push("A plot has no label")
  }
  if (elements.some((element) => element.matches(".pn-loading, #loader"))) faults.push("The page is still loading")
  return [...new Set(faults)]
}
