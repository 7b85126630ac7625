export async function groupsView(show) {
  show();
}
