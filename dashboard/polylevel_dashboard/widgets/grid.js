export function render({model}) {
  const table = document.createElement("table")

  function control(td, cell, row, column) {
    if (td.firstElementChild?.localName !== cell.kind) {
      const element = document.createElement(cell.kind)
      td.replaceChildren(element)
      if (cell.kind === "input") {
        element.type = "number"
      }
      element.addEventListener(cell.kind === "button" ? "click" : "change", () => {
        if (cell.kind !== "button" && (element.value === "" || Math.abs(element.value) > 1e6)) {
          element.value = element.shown
        } else {
          model.send_msg({row, column, value: Number(element.value)})
        }
      })
    }
    td.firstElementChild.setAttribute("aria-label", cell.label)
    return td.firstElementChild
  }

  function fill(td, cell, row, column) {
    td.className = (cell.classes ?? []).join(" ")
    td.style.color = cell.ink ?? ""
    td.ariaDescription = cell.meaning ?? null
    cell.meaning ? (td.tabIndex = 0) : td.removeAttribute("tabindex")
    td.style.setProperty("--share", `${100 * (cell.share ?? 0)}%`)
    td.style.setProperty("--colour", cell.colour ?? "transparent")
    if (cell.kind === "text") {
      td.textContent = cell.text
      return
    }
    const element = control(td, cell, row, column)
    if (cell.kind === "button") {
      element.textContent = cell.text
      return
    }
    if (cell.kind === "input") {
      element.step = cell.step
    } else if (element.offered !== JSON.stringify(cell.options)) {
      element.offered = JSON.stringify(cell.options)
      element.replaceChildren(...cell.options.map(([value, label]) => new Option(label, value)))
      element.value = cell.value
    }
    // An update to other cells must not undo what is being typed in this one.
    if (element.shown !== cell.value || !element.matches(":focus")) {
      element.value = element.shown = cell.value
    }
  }

  function update() {
    while (table.rows.length > model.rows.length) {
      table.deleteRow(-1)
    }
    model.rows.forEach((cells, row) => {
      const tr = table.rows[row] ?? table.insertRow()
      while (tr.cells.length > cells.length) {
        tr.deleteCell(-1)
      }
      cells.forEach((cell, column) => fill(tr.cells[column] ?? tr.insertCell(), cell, row, column))
    })
  }

  model.on("rows", update)
  update()
  return table
}
