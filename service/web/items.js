export async function itemsView(show) {
  show();
}
