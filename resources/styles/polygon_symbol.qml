<symbol type="fill" name="$name" alpha="1">
  <layer class="SimpleLine" enabled="1">
    <Option type="Map">
      <Option type="QString" name="line_color" value="#ffffff"/>
      <Option type="QString" name="line_width" value="1.1"/>
    </Option>
  </layer>
  <layer class="SimpleLine" enabled="1">
    <Option type="Map">
      <Option type="QString" name="line_color" value="$colour"/>
      <Option type="QString" name="line_width" value="0.7"/>
    </Option>
  </layer>
</symbol>
